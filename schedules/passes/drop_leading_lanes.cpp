#include "schedules/passes/drop_leading_lanes.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Internal::Shuffle;

class DropLeadingLanes : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Internal::Stmt visit(const Halide::Internal::Store *store) override {
        using namespace Halide::Internal;
        const auto *ramp = store->index.as<Ramp>();
        const int first = ramp != nullptr && is_const_one(ramp->stride)
                              ? static_cast<int>(-as_const_int(ramp->base).value_or(0))
                              : 0;
        if (first <= 0) {
            return store;
        }
        const int lanes = ramp->lanes - first;
        if (lanes <= 0) {
            return Evaluate::make(0);
        }
        const auto rest = [&](const Expr &vector) { return Shuffle::make_slice(vector, first, 1, lanes); };
        return Store::make(store->name, rest(store->value), lanes > 1 ? Ramp::make(0, 1, lanes) : Expr(0),
                           store->param, rest(store->predicate), {});
    }
};

}  // namespace

void add_drop_leading_lanes_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new DropLeadingLanes);  // The pipeline deletes it.
}

}  // namespace tilewright
