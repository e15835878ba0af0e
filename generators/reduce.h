// Reductions, as folds. Each element becomes a state, and states are combined in pairs until one is left. The
// schedule fixes the pairs, so the order never depends on the threads.
#pragma once

#include <functional>
#include <vector>

#include <Halide.h>

#include "problem/ops/reduce.h"

namespace tilewright {

using FoldState = std::vector<Halide::Expr>;

struct Fold {
    FoldState empty;
    // `position` is the element's index along the reduced axis, if there is only one.
    std::function<FoldState(const Halide::Expr &value, const Halide::Expr &centre,
                            const Halide::Expr &position)>
        of_element;
    std::function<FoldState(const FoldState &, const FoldState &)> combine;
};

// Some reductions first subtract from every element a value that lies among them, their centre.
enum class Centre {
    none,
    first_element,  // A variance then survives a mean that dwarfs the spread.
    maximum,        // No exponential then overflows. It takes a fold of its own.
};

struct ReduceDefinition {
    Centre centre = Centre::none;
    Fold fold;

    // It gives one or two outputs from the state of all `count` elements. Each is an f32, or an integer.
    std::function<FoldState(const FoldState &total, const Halide::Expr &centre, const Halide::Expr &count)>
        finish;
};

ReduceDefinition definition_of(const Reduce &reduce);

Fold maximum_fold();

// Restates the moments' state of `count` elements, which was taken about `old_centre`, as one about `centre`.
FoldState moments_about(const Halide::Expr &centre, const FoldState &state, const Halide::Expr &old_centre,
                        const Halide::Expr &count);

}  // namespace tilewright
