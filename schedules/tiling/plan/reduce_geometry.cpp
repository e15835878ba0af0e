#include "schedules/tiling/plan/reduce_geometry.h"

#include <algorithm>

namespace tilewright {

bool can_hold_groups(const std::vector<Loop> &loops) {
    constexpr int64_t largest_group = 256;
    return loops.size() > 1 && loops[0].is_reduced && !loops[1].is_reduced &&
           surely(at_most(loops[0].extent, largest_group)) &&
           loops[1].strides.front().is_same_as(loops[0].strides.front() * loops[0].extent);
}

ReduceGeometry::ReduceGeometry(const Reduce &problem, const ReducePlan &plan) : plan(plan) {
    for (const Loop &loop : loop_nest(problem)) {
        (loop.is_reduced ? reduced : kept).push_back(loop);
        count = count * (loop.is_reduced ? loop.extent : Size(1));
    }
    column_stride_ = kept.front().strides.front();
    if (plan.lanes_hold == Lanes::groups) {
        share = reduced.front().extent;
        column_stride_ = reduced.front().strides.front();
        reduced.erase(reduced.begin());
    }
    if (reduced.empty()) {
        reduced.emplace_back().strides.resize(kept.front().strides.size());
    }
}

std::vector<Loop> ReduceGeometry::input_loops() const {
    std::vector<Loop> loops = kept;
    loops.front().input_extent = columns();
    loops.front().strides.front() = column_stride_;
    loops.insert(loops.end(), reduced.begin(), reduced.end());
    return loops;
}

int64_t ReduceGeometry::typical_row_steps(size_t loop) const {
    return ceil_div(reduced[loop].typical_extent, loop == 0 ? row_lanes() : 1);
}

size_t ReduceGeometry::parted_loop() const {
    size_t longest = 0;
    for (size_t loop = 1; loop < reduced.size(); ++loop) {
        longest = typical_row_steps(loop) >= typical_row_steps(longest) ? loop : longest;
    }
    return longest;
}

Sizes ReduceGeometry::kept_steps() const {
    Sizes steps;
    for (const Loop &loop : kept) {
        steps.push_back(ceil_div(loop.extent, steps.empty() ? plan.block : 1));
    }
    return steps;
}

int64_t ReduceGeometry::typical_part_bytes() const {
    constexpr int64_t largest_state_bytes = 2 * sizeof(double);
    int64_t states =
        plan.has_parts ? share * ceil_div(typical_row_steps(parted_loop()), plan.part_steps) : Size(0);
    for (const Loop &loop : kept) {
        states *= loop.typical_extent;
    }
    return states * largest_state_bytes;
}

}  // namespace tilewright
