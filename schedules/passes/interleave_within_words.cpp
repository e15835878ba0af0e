#include "schedules/passes/interleave_within_words.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::UInt;
using Halide::Internal::Shuffle;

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

}  // namespace

void add_interleave_within_words_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new InterleaveWithinWords);  // The pipeline deletes it.
}

}  // namespace tilewright
