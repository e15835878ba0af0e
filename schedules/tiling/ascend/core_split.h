#pragma once

#include <cstdint>
#include <functional>

namespace tilewright::ascend {

struct CoreSplitProblem {
    int64_t rows = 1;  // `rows` and `columns` are the extents of one plane of the result.
    int64_t columns = 1;
    int64_t panel_m = 1;
    int64_t planes = 1;
    int64_t n_tasks = 1;
    int64_t cores = 1;
};

// Returns how many positions one task takes, which is a whole number of rows. It merges as many panels as it
// can while the cores still get even shares and `fits_l2` accepts the size.
int64_t task_positions(const CoreSplitProblem &problem, const std::function<bool(int64_t)> &fits_l2);

}  // namespace tilewright::ascend
