#include "schedules/passes/dot_products.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Type;
using Halide::Internal::Add;
using Halide::Internal::Call;
using Halide::Internal::VectorReduce;

constexpr const char *flushing_placeholder = "tilewright_flushing_dot";
constexpr const char *clamping_placeholder = "tilewright_clamped_pairs";
constexpr const char *widening_placeholder = "tilewright_widened_bytes";

std::string integer_placeholder(Type narrow) {
    return std::string("tilewright_dot_") + (narrow.is_int() ? 'i' : 'u') + std::to_string(narrow.bits());
}

// The same bits, as more lanes of a narrower type.
Expr split_into(Type narrow, const Expr &words) {
    return reinterpret(narrow.with_lanes(words.type().lanes() * words.type().bits() / narrow.bits()), words);
}

class EmitDotProducts : public Halide::Internal::IRMutator {
public:
    explicit EmitDotProducts(const Halide::Target &target) : target_(target) {}

private:
    using IRMutator::visit;

    // Gives the signed sums that the expression stands for, if it is an integer dot product.
    Expr integer_sums(const Expr &expression) {
        const auto *call = expression.as<Call>();
        for (const Type narrow : {Halide::Int(16), Halide::Int(8), Halide::UInt(8)}) {
            if (call != nullptr && call->name == integer_placeholder(narrow)) {
                const Expr a = split_into(narrow, mutate(call->args[0]));
                const Expr b = split_into(Halide::Int(narrow.bits()), mutate(call->args[1]));
                // Arm's sdot can take one lane of a vector in place of a broadcast, but only as its last
                // operand.
                const Expr products = narrow == Halide::Int(8) ? widening_mul(b, a) : widening_mul(a, b);
                return VectorReduce::make(VectorReduce::Add,
                                          cast(Halide::Int(32, products.type().lanes()), products),
                                          call->type.lanes());
            }
        }
        return {};
    }

    // Halide chooses an instruction that also accumulates only for a signed addition. Where it has no such
    // instruction, it would tell LLVM that a signed addition cannot wrap.
    Expr visit(const Add *add) override {
        if (has_accumulating_dot(target_)) {
            for (const auto &[term, rest] : {std::pair(add->a, add->b), std::pair(add->b, add->a)}) {
                if (const Expr sums = integer_sums(term); sums.defined()) {
                    return reinterpret(add->type, Add::make(reinterpret(sums.type(), mutate(rest)), sums));
                }
            }
        }
        return IRMutator::visit(add);
    }

    Expr visit(const Call *call) override {
        const int lanes = call->type.lanes();
        if (call->name == flushing_placeholder) {
            const auto widened = [&](const Expr &pairs) {
                return cast(Halide::Float(32, 2 * lanes), split_into(Halide::BFloat(16), mutate(pairs)));
            };
            return VectorReduce::make(VectorReduce::Add, widened(call->args[0]) * widened(call->args[1]),
                                      lanes);
        }
        if (call->name == clamping_placeholder) {
            const Expr products = widening_mul(split_into(Halide::UInt(8), mutate(call->args[0])),
                                               split_into(Halide::Int(8), mutate(call->args[1])));
            return reinterpret(call->type,
                               VectorReduce::make(VectorReduce::SaturatingAdd, products, 2 * lanes));
        }
        if (call->name == widening_placeholder) {
            return reinterpret(call->type, cast(Halide::UInt(16, 2 * lanes),
                                                split_into(Halide::UInt(8), mutate(call->args[0]))));
        }
        const Expr sums = integer_sums(call);
        return sums.defined() ? reinterpret(call->type, sums) : IRMutator::visit(call);
    }

    Halide::Target target_;
};

}  // namespace

Expr flushing_dot(const Expr &a, const Expr &b) {
    return Call::make(Halide::Float(32), flushing_placeholder, {a, b}, Call::PureExtern);
}

Expr integer_dot(const Expr &a, const Expr &b, Type narrow) {
    return Call::make(Halide::UInt(32), integer_placeholder(narrow), {a, b}, Call::PureExtern);
}

bool has_accumulating_dot(const Halide::Target &target) {
    return target.features_any_of(
        {Halide::Target::AVX512_Zen4, Halide::Target::AVX512_SapphireRapids, Halide::Target::ARMDotProd});
}

Expr clamped_pairs(const Expr &a, const Expr &b) {
    return Call::make(Halide::UInt(32), clamping_placeholder, {a, b}, Call::PureExtern);
}

Expr widened_bytes(const Expr &pair) {
    return Call::make(Halide::UInt(32), widening_placeholder, {pair}, Call::PureExtern);
}

void add_dot_products_pass(Halide::Pipeline &pipeline, const Halide::Target &target) {
    pipeline.add_custom_lowering_pass(new EmitDotProducts(target));  // The pipeline deletes it.
}

}  // namespace tilewright
