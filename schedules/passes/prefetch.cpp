#include "schedules/passes/prefetch.h"

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Internal::Call;

// A mark is a call of (value, copy, first_byte, pitch, count), whose name is this and then the buffer's.
constexpr std::string_view prefetch_mark = "tilewright_prefetching_";

Expr first_lane(const Expr &e) {
    return Halide::Internal::simplify(e.type().is_vector() ? Halide::Internal::extract_lane(e, 0) : e);
}

enum Purpose { to_read, to_write };
enum Locality { into_l2 = 2, into_l1 = 3 };

// Halide's intrinsic asks for a line that will be read once, which bypasses L2; so this calls LLVM's. An
// address past the buffer's end does no harm.
Expr prefetch_line(const std::string &buffer, const Expr &offset_bytes, Purpose purpose, Locality locality) {
    constexpr int as_data = 1;
    const Expr start =
        reinterpret(Halide::Int(64), Halide::Internal::Variable::make(Halide::Handle(), buffer));
    return Call::make(
        Halide::Int(32), "llvm.prefetch.p0",
        {reinterpret(Halide::Handle(), start + offset_bytes), int{purpose}, int{locality}, as_data},
        Call::Extern);
}

Expr after(const Expr &prefetch, const Expr &value) {
    return Call::make(value.type(), Call::return_second, {prefetch, value}, Call::Intrinsic);
}

class PrefetchMarked : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Call *call) override {
        if (!call->name.starts_with(prefetch_mark)) {
            return IRMutator::visit(call);
        }
        Expr value = mutate(call->args[0]);
        if (!is_const_zero(first_lane(call->args[1]))) {
            return value;
        }
        const std::string buffer = call->name.substr(prefetch_mark.size());
        const Expr first = first_lane(call->args[2]);
        const Expr pitch = first_lane(call->args[3]);
        const Expr lines = first_lane(call->args[4]);
        for (int line = 0; !is_const(lines, line); ++line) {
            value = after(prefetch_line(buffer, first + line * pitch, to_read, into_l2), value);
        }
        return value;
    }
};

class PrefetchStores : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Internal::Stmt visit(const Halide::Internal::Store *store) override {
        using namespace Halide::Internal;
        const bool is_output = store->param.defined();
        if (!is_output || store->index.type().is_scalar()) {
            return store;
        }
        const Expr offset_bytes = cast<int64_t>(first_lane(store->index)) * store->value.type().bytes();
        return Block::make(Evaluate::make(prefetch_line(store->name, offset_bytes, to_write, into_l1)),
                           store);
    }
};

class PrefetchLoads : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Halide::Internal::Load *load) override {
        // This is about what a core reads while one line comes from memory.
        constexpr int ahead_bytes = 2048;
        const bool is_input = load->param.defined();
        const auto *ramp = load->index.as<Halide::Internal::Ramp>();
        Expr value = load;
        if (!is_input || ramp == nullptr || !is_const_one(ramp->stride)) {
            return value;
        }
        const Expr first_byte = cast<int64_t>(ramp->base) * load->type.bytes() + ahead_bytes;
        for (int byte = 0; byte < load->type.bytes() * load->type.lanes(); byte += line_bytes) {
            value = after(prefetch_line(load->name, first_byte + byte, to_read, into_l1), value);
        }
        return value;
    }
};

}  // namespace

Expr prefetching(const Expr &value, const Expr &copy, const Lines &lines) {
    return Call::make(value.type(), std::string(prefetch_mark) + lines.buffer,
                      {value, copy, lines.first_byte, lines.pitch, lines.count}, Call::PureExtern);
}

// The pipeline deletes its passes.
void add_prefetch_passes(Halide::Pipeline &pipeline, const ConvolutionPlan &plan) {
    if (plan.block.prefetch || plan.block.prefetch_tensors) {
        pipeline.add_custom_lowering_pass(new PrefetchMarked);
    }
    if (plan.block.prefetch_result) {
        pipeline.add_custom_lowering_pass(new PrefetchStores);
    }
}

void add_prefetch_passes(Halide::Pipeline &pipeline, const PadPlan &plan) {
    if (plan.prefetch_result) {
        pipeline.add_custom_lowering_pass(new PrefetchStores);
    }
}

void add_reading_ahead(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new PrefetchLoads);
}

}  // namespace tilewright
