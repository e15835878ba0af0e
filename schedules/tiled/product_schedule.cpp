#include "schedules/tiled/product_schedule.h"

#include <algorithm>

#include "schedules/tiled/transforms.h"
#include "schedules/tiling/plan/cutting.h"

namespace tilewright {

using Halide::Func;
using Halide::LoopLevel;
using Halide::MemoryType;
using Halide::RVar;
using Halide::Stage;
using Halide::TailStrategy;
using Halide::Var;

constexpr int depth_axis = 2;  // This is the depth's index in `in_tile`.

void append(Loops &loops, Order order, const Halide::VarOrRVar &m, const Halide::VarOrRVar &n) {
    loops.push_back(order == Order::m_first ? m : n);
    loops.push_back(order == Order::m_first ? n : m);
}

// `width` is a tile's N, except for partial sums whose lanes run along K.
void ProductSchedule::vectorize_tile(Stage stage, int64_t width) const {
    stage.split(s_.lane, vector_, s_.lane, i32(std::min(tile_.lanes, width)))
        .vectorize(s_.lane)
        .unroll(vector_)
        .unroll(s_.m);
}

void ProductSchedule::bound_to_tile(Func &func, int64_t width) const {
    func.bound(s_.lane, 0, i32(width)).bound(s_.m, 0, i32(tile_.m));
}

void ProductSchedule::schedule_tile(const LoopLevel &level) {
    const RVar unrolled("unrolled");
    bound_to_tile(s_.partial, tile_.width());
    s_.partial.compute_at(level).store_in(MemoryType::Stack).never_partition_all();
    for (const Var &single : {s_.m_tile, s_.n_tile, s_.stretch, s_.phase, s_.set, s_.patch}) {
        s_.partial.bound_extent(single, 1);
    }
    vectorize_tile(s_.partial, tile_.width());

    Stage update = s_.partial.update();
    vectorize_tile(update, tile_.width());
    update.split(s_.taps.channel, s_.taps.channel, unrolled, i32(geometry_.unrolled_channels()))
        .reorder(s_.lane, vector_, s_.m, unrolled, s_.taps.channel, s_.taps.column, s_.taps.row)
        .unroll(unrolled)
        .never_partition_all();
    if (geometry_.splits_off_borders() && geometry_.masks_padding()) {
        update.partition(s_.taps.channel, Halide::Partition::Auto)
            .partition(s_.taps.column, Halide::Partition::Auto);
    }
    if (tile_.unroll_columns) {
        update.unroll(s_.taps.column);
    }
    if (tile_.unroll_rows) {
        update.unroll(s_.taps.row);
    }
}

Stage ProductSchedule::schedule_sum(const LoopLevel &level, const Box &box) {
    bound_to_tile(s_.sum, tile_.n);
    s_.sum.compute_at(level).hoist_storage(task_level_).never_partition_all();
    store_box(s_.sum, {s_.lane, s_.m, s_.m_tile, s_.n_tile}, box, gaps_.sums);
    vectorize_tile(s_.sum, tile_.n);
    Stage multiplying = s_.sum.has_update_definition() ? s_.sum.update() : Stage(s_.sum);
    Loops loops = {s_.lane, vector_, s_.m};
    append(loops, plan_.block.order, s_.m_tile, s_.n_tile);
    loops.emplace_back(s_.phase);
    if (s_.sum.has_update_definition()) {
        vectorize_tile(multiplying, tile_.n);
        loops.emplace_back(s_.stretches);
    }
    multiplying.reorder(loops).never_partition_all();

    s_.sum.bound_extent(s_.phase, i32(geometry_.product.points() * geometry_.phases_per_block()))
        .bound_extent(s_.set, 1)
        .bound_extent(s_.patch, 1);
    const auto absorbs_padding = [](const ProductAxis &axis) {
        return axis.absorbed_mode != PadMode::constant;
    };
    if (std::ranges::any_of(axes_of(geometry_.product), absorbs_padding)) {
        // Such a transform may not use its first point, and Halide would then start counting from the second.
        s_.sum.align_bounds(s_.phase, i32(geometry_.product.points()));
    }
    if (geometry_.is_winograd()) {
        if (!geometry_.aliases_sums()) {
            // This keeps a position's points close together, since its transform reads them all.
            s_.sum.reorder_storage(s_.lane, s_.m, s_.phase, s_.m_tile, s_.n_tile);
        }
        // This loop does not really run in parallel, since it is already inside a task. The directive makes
        // its body a function of its own. In one function with the transforms, LLVM would keep their
        // constants in registers, and spill the tile.
        multiplying.parallel(s_.phase);
    }
    return multiplying;
}

// Halide drops the panels of a product that meets only padding, and then fails to find them for hoisting.
void ProductSchedule::allocate_once_per_task(Func &panel) const {
    if (geometry_.product.reads_source()) {
        panel.hoist_storage(task_level_);
    }
}

void ProductSchedule::store_box(Func &func, const std::array<Var, 4> &axes, const Box &box,
                                const BoxGaps &gaps) {
    for (size_t i = 0; i < axes.size(); ++i) {
        func.bound_storage(axes[i], i32(box[i] + gaps[i]));
    }
}

void ProductSchedule::bound_panel(Func &source) const {
    allocate_once_per_task(source);
    store_box(source, {s_.c, s_.x, s_.y, s_.chunk}, source_box(geometry_), gaps_.source);
    source.bound_extent(s_.phase, i32(geometry_.panels_per_block()))
        .bound_extent(s_.set, 1)
        .bound_extent(s_.patch, 1);
}

void ProductSchedule::schedule_source(const LoopLevel &level) {
    Func panel = geometry_.is_winograd() ? s_.source_transform.back().func : s_.source;
    panel.compute_at(level);
    geometry_.is_winograd() ? transform_source() : stage_source();
    if (s_.strip.defined()) {
        transpose_strip({panel, s_.y});
    }
}

//   for row of a Winograd tile, for a few columns:
//     for channel: load those columns     a vector
//     transpose them in registers
void ProductSchedule::transpose_strip(const LoopLevel &level) {
    const int lanes = i32(geometry_.staged_lanes());
    const int columns = i32(widest_vector(geometry_.strip_columns, lanes));
    Func pixels = s_.strip.in();
    pixels.compute_at(level)
        .bound_extent(s_.c, lanes)
        .bound(s_.x, 0, i32(geometry_.strip_columns))
        .bound(s_.in_tile[1], 0, i32(geometry_.product.height.points()))
        .bound(s_.in_tile[2], 0, i32(geometry_.product.depth.points()))
        .split(s_.x, vector_, s_.x, columns, TailStrategy::ShiftInwards)
        .vectorize(s_.c)
        .vectorize(s_.x)
        .never_partition_all();
    allocate_once_per_task(pixels);
    for (const Var &single : {s_.n_tile, s_.y, s_.chunk, s_.phase, s_.set, s_.patch}) {
        pixels.bound_extent(single, 1);
    }
    s_.strip.compute_at(pixels, vector_)
        .reorder_storage(s_.x, s_.c)
        .reorder(s_.x, s_.c)
        .bound_extent(s_.c, lanes)
        .vectorize(s_.x)
        .unroll(s_.c);
}

void ProductSchedule::stage_source() {
    const Size pixel = geometry_.staged_channels();
    const int lanes = i32(geometry_.staged_lanes());
    Func &source = s_.source;
    source.bound(s_.c, 0, i32(pixel)).bound_storage(s_.n_tile, i32(geometry_.staged_n_tiles()));
    bound_panel(source);

    source.split(s_.c, vector_, s_.c, lanes, pixel.is_known() ? TailStrategy::ShiftInwards : guard_with_if)
        .vectorize(s_.c)
        .never_partition_all();
    if (plan_.is_border_pass()) {
        for (Func &places : s_.padded_places) {
            places.compute_at(task_level_)
                .bound(s_.x, 0, i32(geometry_.patch.columns))
                .bound_extent(s_.patch, 1)
                .never_partition_all();
        }
        if (geometry_.skips_border_taps()) {
            s_.meetings.compute_at(task_level_).bound_extent(s_.patch, 1).never_partition_all();
            s_.meetings.update().never_partition_all();
        }
        source.update()
            .split(s_.c, vector_, s_.c, lanes, guard_with_if)
            .reorder(s_.c, vector_, s_.n_tile, s_.copies[0], s_.copies[1], s_.copies[2], s_.chunk, s_.x)
            .vectorize(s_.c)
            .never_partition_all();
    } else if (geometry_.product.source_is_planar) {
        // Read few planes at a time, so that their cache lines are used up before they are evicted.
        source.reorder(s_.c, s_.x, s_.y, vector_, s_.n_tile, s_.chunk);
    } else {
        source.reorder(s_.c, vector_, s_.n_tile, s_.x, s_.chunk, s_.y);
        if (geometry_.splits_off_borders()) {
            source.partition(s_.x, Halide::Partition::Auto);
        }
        constexpr int few_vectors = 4;
        if (pixel.is_known() && pixel <= std::max<int64_t>(tile_.n * tile_.channels, few_vectors * lanes)) {
            source.unroll(vector_);
        }
    }
}

void ProductSchedule::transform_source() {
    const bool is_planar = geometry_.product.source_is_planar;
    const int lanes =
        i32(is_planar ? geometry_.staged_lanes() : geometry_.transformed_lanes(plan_.channel_run));
    Func panel = s_.source_transform.back().func;
    Loops loops = {s_.c, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2], s_.x, s_.y};
    loops.insert(is_planar ? loops.end() : loops.end() - 2, vector_);
    panel.reorder_storage(s_.c, s_.x, s_.y, s_.chunk, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2])
        .bound(s_.c, 0, i32(plan_.channel_run))
        .split(s_.c, vector_, s_.c, lanes, TailStrategy::ShiftInwards)
        .reorder(loops);
    bound_panel(panel);
    unroll_transform_stage(s_.source_transform.back(), s_.c);
    schedule_transform(s_.source_transform, s_.c, lanes, {panel, is_planar ? s_.x : vector_});
}

void ProductSchedule::unroll_transform_stage(const TransformStage &stage, const Var &lane,
                                             bool by_plane) const {
    Func func = stage.func;
    for (size_t axis = 0; axis < s_.in_tile.size(); ++axis) {
        if (axis == depth_axis && by_plane) {
            func.bound_extent(s_.in_tile[axis], 1);
        } else {
            func.bound(s_.in_tile[axis], 0, i32(stage.extents[axis]));
        }
    }
    func.reorder(in_tile_loops(lane, s_.in_tile, stage.axis))
        .vectorize(lane)
        .unroll(s_.in_tile[stage.axis])
        .never_partition_all();
}

void ProductSchedule::schedule_transform(const std::vector<TransformStage> &stages, const Var &lane,
                                         int lanes, const LoopLevel &level, int phases) const {
    for (size_t i = 0; i + 1 < stages.size(); ++i) {
        Func func = stages[i].func;
        // The two stages that work within planes take one plane at a time, since two whole 3-D tiles would
        // crowd L1.
        const bool by_plane = i == 0 && stages.size() == 3 && stages.back().axis == depth_axis;
        func.compute_at(by_plane ? LoopLevel(stages[1].func, s_.in_tile[depth_axis]) : level)
            .store_in(MemoryType::Stack)
            .bound_extent(lane, lanes);
        const std::vector<Var> arguments = func.args();
        for (size_t single = 1 + s_.in_tile.size(); single < arguments.size(); ++single) {
            func.bound_extent(arguments[single], arguments[single].same_as(s_.phase) ? phases : 1);
        }
        unroll_transform_stage(stages[i], lane, by_plane);
    }
}

}  // namespace tilewright
