#include "schedules/tiled/magnitudes.h"

namespace tilewright {
namespace {

using Halide::Func;
using Halide::LoopLevel;
using Halide::TailStrategy;
using Halide::Var;

//   for a few channels, for row, for vector of columns: keep each column's largest
//   for pixel: look it up, or its padding
void scan_strips(MagnitudeStages &s, const GuardGeometry &guard) {
    constexpr int unrolled_channels = 4;
    const Var vector("vector");
    const Halide::RVar unrolled("unrolled");
    const int width = i32(guard.scanned_lanes);
    s.vector_peaks.bound(s.x, 0, i32(guard.strip_columns))
        .vectorize(s.x, width, TailStrategy::GuardWithIf)
        .never_partition_all();
    // A maximum may be taken twice, so the last vector can move back.
    s.vector_peaks.update()
        .split(
            s.x, vector, s.x, width,
            guard.strip_columns.is_known() ? TailStrategy::ShiftInwardsAndBlend : TailStrategy::GuardWithIf)
        .split(s.channel, s.channel, unrolled, unrolled_channels)
        .reorder(s.x, unrolled, vector, s.y, s.z, s.plane, s.channel)
        .vectorize(s.x)
        .unroll(unrolled)
        .never_partition_all();
}

//   for pixel:
//     for vector of channels: keep each lane's largest   in registers
//     take the largest lane
void scan_pixels(MagnitudeStages &s, const Geometry &geometry, const GuardGeometry &guard) {
    constexpr int64_t most_unrolled_vectors = 8;
    s.vector_peaks.compute_at(s.peaks, s.x)
        .bound(s.lane, 0, i32(guard.scanned_lanes))
        .vectorize(s.lane)
        .never_partition_all();
    Halide::Stage scan = s.vector_peaks.update();
    scan.reorder(s.lane, s.channel).vectorize(s.lane).never_partition_all();
    if (geometry.product.source_channels <= most_unrolled_vectors * guard.scanned_lanes) {
        scan.unroll(s.channel);
    }
    s.largest_lane.compute_at(s.peaks, s.x).update().atomic().vectorize(s.peak_lane).never_partition_all();
}

}  // namespace

//   for pixel of the footprint: peak = the largest magnitude among its channels
//   for plane of the patch:
//     take the maxima along the depth      vectorised along the width
//     for row of tiles:
//       take the maxima along the height   vectorised along the width
//       take them along the width, and compute `per_output`   likewise
//
// The scan also brings the source into the cache, just before the transform needs it.
void schedule(MagnitudeStages &s, Func per_output, const Geometry &geometry, const LoopLevel &level,
              const LoopLevel &task_level) {
    const GuardGeometry guard(geometry);
    const auto &[columns, rows, depth] = guard.footprint;
    const SizedPatch &patch = geometry.patch;
    const int lanes = i32(guard.footprint_lanes);
    const auto for_whole_patch = [&](Func func) {
        func.compute_at(level)
            .hoist_storage(task_level)
            .bound_extent(s.phase, i32(geometry.phases_per_block()))
            .bound_extent(s.set, 1)
            .bound_extent(s.patch, 1)
            .never_partition_all();
    };
    const auto for_whole_footprint = [&](Func func) {
        for_whole_patch(func);
        func.store_in(Halide::MemoryType::Heap)
            .bound(s.y, 0, i32(guard.footprint[1].extent))
            .bound(s.z, 0, i32(guard.footprint[2].extent))
            .bound(s.plane, 0, i32(patch.planes));
    };

    for_whole_footprint(s.peaks);
    s.peaks.bound(s.x, 0, i32(columns.extent));
    if (may_be(guard.strip_columns)) {
        for_whole_footprint(s.vector_peaks);
        scan_strips(s, guard);
    } else {
        scan_pixels(s, geometry, guard);
    }

    const Patch &tile = geometry.plan.transform;
    for (Func func : {s.tiles, per_output}) {
        for_whole_patch(func);
        func.store_in(Halide::MemoryType::Heap)
            .bound(s.output, 0, i32(guard.row_outputs))
            .bound(s.row, 0, i32(patch.planes * patch.rows));
    }
    s.tiles.unroll(s.output, i32(tile.columns));
    per_output.bound(s.in_tile[1], 0, i32(tile.rows))
        .bound(s.in_tile[2], 0, i32(tile.planes))
        .vectorize(s.output, i32(guard.output_lanes), TailStrategy::ShiftInwards);

    // Each maximum is needed by one row of tiles, or by one plane of those.
    const std::array<LoopLevel, 2> depth_levels = {LoopLevel(per_output, s.in_tile[2]), {s.tiles, s.row}};
    const std::array<LoopLevel, 2> height_levels = {LoopLevel(per_output, s.in_tile[1]), {s.tiles, s.row}};
    for (size_t i = 0; i < depth_levels.size(); ++i) {
        const auto compute = [&](Func func, const LoopLevel &at) {
            func.compute_at(at)
                .hoist_storage(task_level)
                .bound(s.x, 0, i32(guard.footprint[0].extent))
                .vectorize(s.x, lanes, TailStrategy::ShiftInwards)
                .never_partition_all();
        };
        if (!depth.extent.is(1)) {
            compute(s.depth_maxima[i], depth_levels[i]);
        }
        compute(s.height_maxima[i], height_levels[i]);
    }
}

}  // namespace tilewright
