#include "schedules/tiling/ascend/core_split.h"

#include "schedules/tiling/ascend/method.h"

namespace tilewright::ascend {
namespace {

// Up to this width, rounding a panel down to whole rows loses little of it.
constexpr int64_t narrow_columns = 64;

}  // namespace

int64_t task_positions(const CoreSplitProblem &problem, const std::function<bool(int64_t)> &fits_l2) {
    const auto [rows, columns, panel_m, planes, n_tasks, cores] = problem;
    const int64_t plane = rows * columns;
    const int64_t panels = ceil_div(plane, panel_m);
    const int64_t unmerged = side_within(panel_m, 1, columns);

    if (columns > narrow_columns && !one_divides_other(panel_m, columns)) {
        // Panels straddle rows, so tasks should be long: take the fewest that leave the cores a short tail.
        for (int64_t parts = 1; parts <= std::min(panels, rows); ++parts) {
            const int64_t positions = share_of(rows, parts) * columns;
            const int64_t tasks = saturating_product({ceil_div(plane, positions), planes, n_tasks});
            if ((tasks % cores == 0 || tasks >= cores * cores) && fits_l2(positions)) {
                return positions;
            }
        }
    } else if (unmerged < plane && planes % cores == 0) {
        // The planes alone give the cores even shares. So take the largest even part of a plane that some
        // number of panels, rounded down to whole rows, covers exactly.
        for (const int64_t parts : divisors(rows)) {
            const int64_t positions = plane / parts;
            const int64_t merged = std::max<int64_t>(ceil_div(positions, panel_m), 2) * panel_m;
            if (std::min<int64_t>(side_within(merged, 1, columns), plane) == positions &&
                fits_l2(positions)) {
                return positions;
            }
        }
    }
    return unmerged;
}

}  // namespace tilewright::ascend
