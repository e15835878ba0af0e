#include "schedules/passes/peepholes.h"

#include <bit>

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::UInt;
using Halide::Internal::Shuffle;

// Two vectors of 16-bit values interleave as the halves of 32-bit words. Rounded bf16 sums are in such words
// already, so that takes no shuffle at all.
class InterleaveWithinWords : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Shuffle *shuffle) override {
        if (!shuffle->is_interleave() || shuffle->vectors.size() != 2 ||
            shuffle->type.element_of() != UInt(16)) {
            return IRMutator::visit(shuffle);
        }
        const auto in_words = [&](const Expr &halves) {
            return cast(UInt(32, halves.type().lanes()), mutate(halves));
        };
        return reinterpret(shuffle->type, in_words(shuffle->vectors[0]) | in_words(shuffle->vectors[1])
                                                                              << 16);
    }
};

// The rows of the matrix that a shuffle transposes, if both its sides are powers of two; else zero.
int transposed_rows(const Shuffle &shuffle) {
    const int elements = shuffle.type.lanes();
    const int columns = elements > 1 ? shuffle.indices[1] : 0;
    if (shuffle.vectors.size() != 1 || shuffle.vectors[0].type() != shuffle.type ||
        !std::has_single_bit(static_cast<unsigned>(elements)) || columns < 2 || elements % columns != 0) {
        return 0;
    }
    const int rows = elements / columns;
    for (int i = 0; i < elements; ++i) {
        if (shuffle.indices[i] != i % rows * columns + i / rows) {
            return 0;
        }
    }
    return rows;
}

// LLVM gathers a transposition's lanes one by one. Interleaving the matrix's two halves rotates the bits of
// each element's index, so a few rounds of that do it too, with one shuffle for each vector.
class TransposeInRounds : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Shuffle *shuffle) override {
        const int rows = transposed_rows(*shuffle);
        if (rows < 2) {
            return IRMutator::visit(shuffle);
        }
        const int lanes = std::max(rows, shuffle->type.lanes() / rows);
        std::vector<Expr> vectors;
        for (int first = 0; first < shuffle->type.lanes(); first += lanes) {
            vectors.push_back(Shuffle::make_slice(shuffle->vectors[0], first, 1, lanes));
        }
        for (int round = 1; round < rows; round *= 2) {
            std::vector<Expr> next(vectors.size());
            for (size_t i = 0; i < vectors.size(); ++i) {
                next[i] = zip(vectors[i / 2], vectors[(i + vectors.size()) / 2], i % 2 == 1);
            }
            vectors = next;
        }
        return Halide::Internal::common_subexpression_elimination(Shuffle::make_concat(vectors));
    }

    static Expr zip(const Expr &a, const Expr &b, bool upper_halves) {
        const int lanes = a.type().lanes();
        std::vector<int> indices(lanes);
        for (int i = 0; i < lanes; ++i) {
            indices[i] = i % 2 * lanes + (i + (upper_halves ? lanes : 0)) / 2;
        }
        return Shuffle::make({a, b}, indices);
    }
};

// Phases in N may start before the result, in lanes that are masked off. Where that start is a constant,
// Halide's code generator asserts that it is not negative.
class DropLanesBeforeTheBuffer : public Halide::Internal::IRMutator {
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

void add_peepholes(Halide::Pipeline &pipeline) {
    // The pipeline deletes them.
    pipeline.add_custom_lowering_pass(new InterleaveWithinWords);
    pipeline.add_custom_lowering_pass(new TransposeInRounds);
    pipeline.add_custom_lowering_pass(new DropLanesBeforeTheBuffer);
    pipeline.add_custom_lowering_pass(new EmitDotProducts);
}

}  // namespace tilewright
