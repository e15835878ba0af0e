#include "schedules/prefetch.h"

#include "schedules/tiling/lookahead.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Internal::Call;

constexpr const char *prefetch_mark = "tilewright_prefetching";  // (value, is_wanted, offset)
constexpr int line_floats = 16;

Expr wide(const Expr &number) {
    return cast<int64_t>(number);
}

// Halide's intrinsic asks for a line that will be read once, which bypasses L2; so this calls LLVM's. An
// address past the buffer's end does no harm.
Expr prefetch_into_l2(const Expr &packed_index) {
    constexpr int to_read = 0;
    constexpr int into_l2 = 2;
    constexpr int as_data = 1;
    const Expr packed = Halide::Internal::Variable::make(Halide::Handle(), "packed");
    const Expr address = reinterpret(Halide::Int(64), packed) + packed_index * i32(f32_bytes);
    return Call::make(Halide::Int(32), "llvm.prefetch.p0",
                      {reinterpret(Halide::Handle(), address), to_read, into_l2, as_data}, Call::Extern);
}

class InsertPrefetches : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Call *call) override {
        using namespace Halide::Internal;
        if (call->name != prefetch_mark) {
            return IRMutator::visit(call);
        }
        const auto scalar = [](const Expr &e) {
            return simplify(e.type().is_vector() ? extract_lane(e, 0) : e);
        };
        const Expr &value = call->args[0];
        if (!is_const_one(scalar(call->args[1]))) {
            return value;
        }
        return Call::make(value.type(), Call::return_second, {prefetch_into_l2(scalar(call->args[2])), value},
                          Call::Intrinsic);
    }
};

}  // namespace

void prefetch_weights(ContractionStages &s, const Geometry &g) {
    const Expr run_rows = i32(g.packed_rows_per_run());
    const Expr row = (s.taps.row * i32(g.row_taps()) + s.taps.column) * run_rows + s.taps.channel;
    const ProductPlace<Expr> place = {wide(s.phase), wide(s.set),    wide(s.n_tile),
                                      wide(s.step),  wide(s.m_tile), wide(row)};
    // Each of a tile's first positions takes one line.
    const Expr is_wanted = s.lane == 0 && s.m * line_floats < i32(prefetched_floats_per_row(g.plan));
    const Expr offset = first_prefetched_float(g, place) + s.m * line_floats;

    Expr &value = s.partial.function().update().values().front();
    value = Call::make(value.type(), prefetch_mark, {value, is_wanted, offset}, Call::PureExtern);
}

void add_prefetch_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new InsertPrefetches);  // The pipeline deletes it.
}

}  // namespace tilewright
