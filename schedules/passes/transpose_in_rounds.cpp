#include "schedules/passes/transpose_in_rounds.h"

#include <bit>

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Internal::Shuffle;

// If the shuffle transposes a matrix whose sides are powers of two, this is its number of rows, and otherwise
// zero.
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

}  // namespace

void add_transpose_in_rounds_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new TransposeInRounds);  // The pipeline deletes it.
}

}  // namespace tilewright
