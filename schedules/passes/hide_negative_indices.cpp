#include "schedules/passes/hide_negative_indices.h"

namespace tilewright {
namespace {

class HideNegativeIndices : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    // Gives the index as a ramp if it is constant and one of its lanes is negative, or else null.
    static const Halide::Internal::Ramp *negative_ramp(const Halide::Expr &index) {
        const auto *ramp = index.as<Halide::Internal::Ramp>();
        const auto first = ramp != nullptr ? Halide::Internal::as_const_int(ramp->base) : std::nullopt;
        const auto stride = ramp != nullptr ? Halide::Internal::as_const_int(ramp->stride) : std::nullopt;
        return first && stride && std::min(*first, *first + *stride * (ramp->lanes - 1)) < 0 ? ramp : nullptr;
    }

    static Halide::Expr hidden(const Halide::Internal::Ramp &ramp, const std::string &name) {
        using namespace Halide::Internal;
        return Ramp::make(Variable::make(ramp.base.type(), name), ramp.stride, ramp.lanes);
    }

    Halide::Expr visit(const Halide::Internal::Load *load) override {
        using namespace Halide::Internal;
        const Ramp *ramp = negative_ramp(load->index);
        if (ramp == nullptr) {
            return IRMutator::visit(load);
        }
        const std::string name = unique_name("first_index");
        return Let::make(name, ramp->base,
                         Load::make(load->type, load->name, hidden(*ramp, name), load->image, load->param,
                                    mutate(load->predicate), {}));
    }

    Halide::Internal::Stmt visit(const Halide::Internal::Store *store) override {
        using namespace Halide::Internal;
        const Ramp *ramp = negative_ramp(store->index);
        if (ramp == nullptr) {
            return IRMutator::visit(store);
        }
        const std::string name = unique_name("first_index");
        return LetStmt::make(name, ramp->base,
                             Store::make(store->name, mutate(store->value), hidden(*ramp, name), store->param,
                                         mutate(store->predicate), {}));
    }
};

}  // namespace

void add_hide_negative_indices_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new HideNegativeIndices);  // The pipeline deletes it.
}

}  // namespace tilewright
