#include "schedules/passes/drop_leading_lanes.h"

#include <algorithm>

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Internal::Shuffle;

// The lanes of a dense vector that are known to lie before its buffer.
int leading_lanes(const Expr &index) {
    using namespace Halide::Internal;
    const auto *ramp = index.as<Ramp>();
    const int64_t base =
        ramp != nullptr && is_const_one(ramp->stride) ? as_const_int(ramp->base).value_or(0) : 0;
    return static_cast<int>(std::clamp<int64_t>(-base, 0, index.type().lanes()));
}

Expr from_lane(int first, const Expr &vector) {
    return Shuffle::make_slice(vector, first, 1, vector.type().lanes() - first);
}

Expr start_of_buffer(int lanes) {
    return lanes > 1 ? Halide::Internal::Ramp::make(0, 1, lanes) : Expr(0);
}

class DropLeadingLanes : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Internal::Stmt visit(const Halide::Internal::Store *store) override {
        using namespace Halide::Internal;
        const int first = leading_lanes(store->index);
        const int lanes = store->index.type().lanes() - first;
        if (first == 0) {
            return IRMutator::visit(store);
        }
        return lanes == 0
                   ? Evaluate::make(0)
                   : Store::make(store->name, from_lane(first, mutate(store->value)), start_of_buffer(lanes),
                                 store->param, from_lane(first, store->predicate), {});
    }

    // The operand of a fused step is loaded just as the result is stored.
    Expr visit(const Halide::Internal::Load *load) override {
        using namespace Halide::Internal;
        const int first = leading_lanes(load->index);
        const int lanes = load->type.lanes() - first;
        if (first == 0) {
            return IRMutator::visit(load);
        }
        const Expr zeros = make_zero(load->type.with_lanes(first));
        return lanes == 0 ? zeros
                          : Shuffle::make_concat({zeros, Halide::Internal::Load::make(
                                                             load->type.with_lanes(lanes), load->name,
                                                             start_of_buffer(lanes), load->image, load->param,
                                                             from_lane(first, load->predicate), {})});
    }
};

}  // namespace

void add_drop_leading_lanes_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new DropLeadingLanes);  // The pipeline deletes it.
}

}  // namespace tilewright
