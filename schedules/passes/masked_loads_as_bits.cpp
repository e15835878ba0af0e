#include "schedules/passes/masked_loads_as_bits.h"

namespace tilewright {
namespace {

class MaskedLoadsAsBits : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Expr visit(const Halide::Internal::Load *load) override {
        using namespace Halide::Internal;
        if (!load->type.is_float() || is_const_one(load->predicate)) {
            return IRMutator::visit(load);
        }
        return Reinterpret::make(
            load->type, Load::make(load->type.with_code(halide_type_uint), load->name, mutate(load->index),
                                   load->image, load->param, mutate(load->predicate), load->alignment));
    }
};

}  // namespace

void add_masked_loads_as_bits_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new MaskedLoadsAsBits);  // The pipeline deletes it.
}

}  // namespace tilewright
