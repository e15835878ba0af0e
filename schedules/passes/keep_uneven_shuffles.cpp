#include "schedules/passes/keep_uneven_shuffles.h"

namespace tilewright {
namespace {

using Halide::Internal::Shuffle;

class KeepUnevenShuffles : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Expr visit(const Shuffle *shuffle) override {
        const Halide::Expr &first = shuffle->vectors.front();
        if (shuffle->vectors.size() > 1 || shuffle->is_slice() ||
            first.as<Halide::Internal::Variable>() == nullptr) {
            return IRMutator::visit(shuffle);
        }
        return Shuffle::make({first, first}, shuffle->indices);
    }
};

}  // namespace

void add_keep_uneven_shuffles_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new KeepUnevenShuffles);  // The pipeline deletes it.
}

}  // namespace tilewright
