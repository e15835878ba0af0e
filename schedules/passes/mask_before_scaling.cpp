#include "schedules/passes/mask_before_scaling.h"

#include <cmath>
#include <optional>

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Internal::Broadcast;
using Halide::Internal::For;
using Halide::Internal::Select;

// A whole vector of f32 that is kept if the condition holds, and is otherwise +0.
struct Masked {
    Expr condition, value;
};

std::optional<Masked> as_masked(const Expr &any) {
    const auto *select = any.as<Select>();
    const auto *condition = select != nullptr ? select->condition.as<Broadcast>() : nullptr;
    if (condition == nullptr || condition->value.type().is_vector() ||
        select->type.element_of() != Halide::Float(32)) {
        return std::nullopt;
    }
    const auto is_zero = [](const Expr &value) {
        const std::optional<double> number = as_const_float(value);
        return number && *number == 0 && !std::signbit(*number);
    };
    if (is_zero(select->false_value)) {
        return Masked{condition->value, select->true_value};
    }
    return is_zero(select->true_value) ? std::optional(Masked{!condition->value, select->false_value})
                                       : std::nullopt;
}

struct LoopContents : Halide::Internal::IRVisitor {
    bool has_loop = false;
    bool scales_a_masked_value = false;

private:
    using IRVisitor::visit;

    void visit(const For * /*loop*/) override { has_loop = true; }
    void visit(const Halide::Internal::Mul *product) override {
        scales_a_masked_value |= is_const(product->b) && as_masked(product->a).has_value();
        IRVisitor::visit(product);
    }
};

class MaskBits : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Select *select) override {
        using Halide::Internal::Call;
        const std::optional<Masked> masked = as_masked(select);
        if (!masked) {
            return IRMutator::visit(select);
        }
        // LLVM would turn any ordinary negation back into the select, but it does not look inside this one.
        const Expr mask = Call::make(Halide::Int(32), "llvm.aarch64.neon.sqneg.i32",
                                     {Halide::cast<int32_t>(masked->condition)}, Call::PureExtern);
        const int lanes = select->type.lanes();
        return reinterpret(select->type, reinterpret(Halide::Int(32, lanes), mutate(masked->value)) &
                                             Broadcast::make(mask, lanes));
    }
};

class MaskBeforeScaling : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Internal::Stmt visit(const For *loop) override {
        LoopContents contents;
        loop->body.accept(&contents);
        return contents.scales_a_masked_value && !contents.has_loop ? MaskBits().mutate(loop)
                                                                    : IRMutator::visit(loop);
    }
};

}  // namespace

void add_mask_before_scaling_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new MaskBeforeScaling);  // The pipeline deletes it.
}

}  // namespace tilewright
