#include "schedules/passes/dot_products.h"

namespace tilewright {
namespace {

using Halide::Expr;

constexpr const char *dot_placeholder = "tilewright_flushing_dot";

class EmitDotProducts : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Halide::Internal::Call *call) override {
        using Halide::Internal::VectorReduce;
        if (call->name != dot_placeholder) {
            return IRMutator::visit(call);
        }
        const int lanes = call->type.lanes();
        const auto widened = [&](const Expr &pairs) {
            return cast(Halide::Float(32, 2 * lanes),
                        reinterpret(Halide::BFloat(16, 2 * lanes), mutate(pairs)));
        };
        return VectorReduce::make(VectorReduce::Add, widened(call->args[0]) * widened(call->args[1]), lanes);
    }
};

}  // namespace

Expr flushing_dot(const Expr &a, const Expr &b) {
    using Halide::Internal::Call;
    return Call::make(Halide::Float(32), dot_placeholder, {a, b}, Call::PureExtern);
}

void add_dot_products_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new EmitDotProducts);  // The pipeline deletes it.
}

}  // namespace tilewright
