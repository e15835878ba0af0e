#include "generators/patches.h"

#include "schedules/stages.h"

namespace tilewright {

using Halide::Expr;

Position patch_origin(const Geometry &geometry, const Expr &patch) {
    const Patch &count = geometry.patches;
    const Patch &size = geometry.plan.task.patch;
    return {patch / i32(count.columns * count.rows) % i32(count.planes) * i32(size.planes),
            patch / i32(count.columns) % i32(count.rows) * i32(size.rows),
            patch % i32(count.columns) * i32(size.columns)};
}

Position in_patch(const Geometry &geometry, const Expr &m, const Expr &m_tile) {
    const Patch &size = geometry.plan.task.patch;
    const int columns = i32(size.columns);
    const int tile = i32(geometry.plan.tile.m);
    Position position;
    if (geometry.tiles_stay_in_rows()) {
        // Spelled so that a tile's positions are a constant distance apart.
        position = {{}, m_tile / (columns / tile), m_tile % (columns / tile) * tile + m};
    } else {
        const Expr flat = min(m_tile * tile + m, i32(size.positions() - 1));
        position = {{}, flat / columns, flat % columns};
    }
    position.plane = size.planes > 1 ? position.row / i32(size.rows) : 0;
    return position;
}

}  // namespace tilewright
