// A pad or its gradient as a gather: each result element is the sum of the few source elements that map onto it.
// A pad has at most one such element, and takes the fill value where it has none.
#pragma once

#include <vector>

#include "problem/problem.h"

namespace tilewright {

// Each result index i in [begin, end) takes the `repeat` source elements that start at origin + slope * i.
struct Term {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t origin = 0;
    int64_t slope = 1;
    int64_t repeat = 1;

    bool empty() const { return begin >= end; }
};

struct GatherAxis {
    int64_t source_extent = 1;
    int64_t result_extent = 1;
    Term interior{.begin = 0, .end = 1};
    std::vector<Term> borders;  // At most two, none empty.

    // The result indices in [plain_begin, plain_end) have the interior term and no other.
    int64_t plain_begin = 0;
    int64_t plain_end = 1;

    std::vector<Term> terms() const;  // Those that are not empty, in the order of summation.
    int64_t most_sources() const;     // A bound on any result index's count.
    bool is_identity() const { return plain_end - plain_begin == result_extent && result_extent == source_extent; }
};

// The tensor as planes of rows of columns, in memory order, with neighbouring unpadded axes merged.
struct Gather {
    int64_t pixel = 1;  // The unpadded elements at each index of `columns`: a row has result_extent * pixel.
    GatherAxis columns;
    GatherAxis rows;
    std::vector<GatherAxis> planes;  // Innermost first.

    int64_t source_planes() const;
    int64_t result_planes() const;
    int64_t source_row_elements() const { return columns.source_extent * pixel; }
    int64_t result_row_elements() const { return columns.result_extent * pixel; }
};

Gather make_gather(const Problem &problem);

}  // namespace tilewright
