// What padding does to one axis, as a few linear maps from ranges of the result to the source.
#pragma once

#include <vector>

#include "problem/padding.h"

namespace tilewright {

// Each result index i in [begin, end) takes the `repeat` source elements that start at origin + slope * i.
struct Term {
    Size begin = 0;
    Size end = 0;
    Size origin = 0;
    int64_t slope = 1;
    Size repeat = 1;

    bool empty() const { return !may_be(below(begin, end)); }
    bool operator==(const Term &) const = default;
};

// The terms of a pad, whose result is the padded axis.
struct PadTerms {
    Size padded_extent;
    Term interior;
    std::vector<Term> borders;  // At most two, and none is empty. A constant pad has none.

    PadTerms(Size extent, BasicPadding<Size> padding, PadMode mode);
};

// Turns a term of a pad into the term of its gradient, by swapping the source and the result.
Term inverse(const Term &term);

// How many sources an index has if all the terms apply to it.
Size source_count(const std::vector<Term> &terms);

}  // namespace tilewright
