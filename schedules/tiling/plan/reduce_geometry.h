// A reduction's input, seen as columns and rows.
//
// A *column* is what one running state folds, and the *rows* are the steps of the reduced loops. Where the
// lanes hold outputs, each output has one column. Where they hold groups, it has `share` neighbouring
// columns, which took the place of the innermost reduced loop. Where they hold elements, it has one column
// that is `lanes` wide, and a step of the innermost reduced loop covers that many elements.
//
// A *part* is a range of the rows. An output's state is combined from those of its columns in every part.
#pragma once

#include "schedules/tiling/plan/loop_nest.h"

namespace tilewright {

struct ReduceGeometry {
    ReducePlan plan;
    std::vector<Loop> kept;     // The loops of the output.
    std::vector<Loop> reduced;  // There is at least one.
    Size share = 1;
    Size count = 1;  // The elements that each output reduces.

    // The plan must suit the problem as far as `can_hold_groups` says.
    ReduceGeometry(const Reduce &problem, const ReducePlan &plan);

    // The dimensions of the input: the columns, the other kept loops, and then the reduced ones.
    std::vector<Loop> input_loops() const;
    Size columns() const { return kept.front().extent * share; }

    int64_t row_lanes() const { return plan.lanes_hold == Lanes::elements ? plan.lanes : 1; }
    Size row_steps(size_t loop) const { return ceil_div(reduced[loop].extent, loop == 0 ? row_lanes() : 1); }
    int64_t typical_row_steps(size_t loop) const;
    size_t parted_loop() const;  // It is the one with the most steps.
    Size parts() const {
        return plan.has_parts ? ceil_div(row_steps(parted_loop()), plan.part_steps) : Size(1);
    }

    Sizes kept_steps() const;  // The first loop counts blocks.

    // The most memory that the states of the parts take, at the typical sizes.
    int64_t typical_part_bytes() const;

private:
    Size column_stride_;
};

// Whether the innermost loop is a short reduced one, and the first kept loop continues it in memory.
bool can_hold_groups(const std::vector<Loop> &loops);

}  // namespace tilewright
