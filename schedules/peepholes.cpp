#include "schedules/peepholes.h"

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

}  // namespace

void add_peepholes(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new InterleaveWithinWords);  // The pipeline deletes it.
}

}  // namespace tilewright
