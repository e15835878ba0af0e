#include "schedules/tiling/cpu/plain_planner.h"

#include <bit>
#include <cmath>

#include "problem/layout.h"
#include "problem/shapes.h"
#include "schedules/tiling/plan/contraction.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {
namespace {

// A definition's weights are not packed, so each block transposes those that it needs. This many positions
// repay that.
constexpr int64_t positions_per_transpose = 512;
constexpr int64_t least_tasks_per_core = 2;
constexpr int64_t most_panel_elements = 1 << 22;

Shape innermost_first(const Shape &shape) {
    return {shape.rbegin(), shape.rend()};
}

// A box of about `count` elements of `within`, and of whole `unit`s. It takes all of one axis before it takes
// more than one unit of the next. Axis `c` does not count, and is left to the caller.
Shape box_of(int64_t count, const Shape &within, const Shape &unit, size_t c) {
    Shape box = unit;
    for (size_t axis = 0; axis < box.size(); ++axis) {
        if (axis != c) {
            box[axis] =
                even_size(within[axis], round_up(std::max<int64_t>(count, 1), unit[axis]), unit[axis]);
            count = box[axis] < within[axis] ? 1 : ceil_div(count, within[axis]);
        }
    }
    return box;
}

int64_t box_count(const Shape &extents, const Shape &box) {
    int64_t count = 1;
    for (size_t axis = 0; axis < box.size(); ++axis) {
        count *= ceil_div(extents[axis], box[axis]);
    }
    return count;
}

// A divisor of `extent` leaves no ragged last step, so one is taken if it is at least half of `wanted`.
int64_t step_near(int64_t wanted, int64_t extent) {
    wanted = std::clamp<int64_t>(wanted, 1, extent);
    for (int64_t step = wanted; 2 * step >= wanted; --step) {
        if (extent % step == 0) {
            return step;
        }
    }
    return wanted;
}

// Fills the registers with a few vectors along the lane axis, by as many of `other_axis` as then fit. Two
// registers more than the tile and one row of it hold the broadcast operand.
void fit_tile(PlainPlan &plan, const Shape &extents, size_t other_axis, int64_t vectors,
              const CpuMachine &machine) {
    const int64_t along = extents[plan.lane_axis];
    plan.lanes = std::min(plan.lanes, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(along))));
    plan.tile = Shape(extents.size(), 1);
    plan.tile[plan.lane_axis] = even_size(along, vectors * plan.lanes, plan.lanes);
    vectors = plan.tile[plan.lane_axis] / plan.lanes;
    const int64_t most = std::clamp<int64_t>((machine.vector_registers - 1) / vectors - 1, 1, 12);
    plan.tile[other_axis] = even_size(extents[other_axis], most);
}

// Halves the task along c, and then along its outermost axes, until every core has work.
void share_among_cores(Shape &task, const Shape &extents, const Shape &unit, size_t c, int64_t cores) {
    const auto halve = [&](size_t axis) {
        while (box_count(extents, task) < least_tasks_per_core * cores && task[axis] > unit[axis]) {
            task[axis] = round_up(ceil_div(task[axis], 2), unit[axis]);
        }
    };
    halve(c);
    for (size_t axis = task.size(); axis-- > 0;) {
        halve(axis);
    }
}

// A panel holds the whole box of the source around its windows. That is a waste where they lie far apart.
bool is_worth_staging(const Convolution &problem, const Shape &positions, int64_t channels) {
    constexpr double most_waste = 8;
    double held = 1;
    double read = 1;
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        const ConvAxis axis = problem.axis(problem.spatial_rank() - 1 - i);
        held *=
            static_cast<double>(problem.is_transposed() ? positions[i] + axis.window() / axis.stride
                                                        : (positions[i] - 1) * axis.stride + axis.window());
        read *= static_cast<double>(positions[i] * axis.kernel);
    }
    return held <= most_waste * read && held * static_cast<double>(channels) <= most_panel_elements;
}

DefinitionPlan plain_plan(const Convolution &problem, const ConvolutionPlan &tuned,
                          const CpuMachine &machine) {
    const Contraction product = make_contraction(problem);
    const size_t c = problem.spatial_rank();
    const int64_t channels = product.source_channels;
    const int64_t group = product.result_channels;
    const bool is_depthwise = problem.groups > 1 && channels == 1 && group == 1;

    // Boxes are first worked out in the positions of one stride phase.
    Shape extents = innermost_first(result_shape(problem));
    Shape strides(extents.size(), 1);
    const std::array axes = {product.width, product.height, product.depth};
    for (size_t i = 0; i < c; ++i) {
        strides[i] = axes[i].result_step;
        if (problem.is_transposed() && problem.mode != PadMode::constant) {
            extents[i] = problem.axis(static_cast<int>(c - 1 - i)).padded_input();
        }
        strides[i] = std::min(strides[i], extents[i]);
        extents[i] = ceil_div(extents[i], strides[i]);
    }

    // Vectors run along the channels of a group, unless those are too few to fill them.
    PlainPlan plan;
    plan.lanes = machine.f32_lanes();
    const bool lanes_hold_channels =
        is_depthwise ||
        (problem.groups == 1 ? group >= std::min(plan.lanes, extents[0]) : group % plan.lanes == 0);
    plan.lane_axis = static_cast<int64_t>(lanes_hold_channels ? c : 0);
    const size_t m_axis = extents[0] == 1 ? c + 1 : 0;
    const int64_t vectors = std::max<int64_t>(tuned.tile.n / plan.lanes, 2);
    fit_tile(plan, extents, lanes_hold_channels ? m_axis : c, lanes_hold_channels ? vectors : 3, machine);
    plan.source_is_planar =
        !lanes_hold_channels || (problem.layout_of_source() == Layout::channels_first && !is_depthwise);

    // The tuned plan counts K in taps times channels, and the plain one takes whole windows.
    const int64_t taps = product.depth.taps * product.window_taps();
    const auto in_channels = [&](int64_t k) { return std::clamp<int64_t>(k / taps, 1, channels); };
    plan.block_k = step_near(std::max<int64_t>(in_channels(tuned.block.k), tuned.channel_run), channels);
    const auto whole = [&](int64_t k, int64_t unit) {
        return k == channels ? round_up(k, unit) : std::max(k / unit, int64_t{1}) * unit;
    };
    const int64_t source_k = in_channels(std::max(tuned.panel.source_k, tuned.block.k));
    plan.weight_k = whole(std::min(in_channels(tuned.panel.weight_k), source_k), plan.block_k);
    plan.source_k = whole(source_k, plan.weight_k);
    plan.unrolled_terms = step_near(4, plan.block_k);

    // A tuned plan that stages no weights relies on their being packed, so its M grows.
    const bool stages_weights = tuned.panel.weight_k > 0;
    const int64_t least_m = stages_weights || is_depthwise ? 1 : positions_per_transpose;
    const auto level = [&](int64_t m, int64_t n, const Shape &within, const Shape &unit) {
        Shape box = box_of(std::max(m, least_m), within, unit, c);
        box[c] = even_size(within[c], n, unit[c]);
        return box;
    };
    Shape limit = extents;
    if (!tuned.merge_rows && tuned.task.patch.rows > 1) {
        limit[0] = round_up(std::min(extents[0], tuned.task.patch.columns), plan.tile[0]);
    }
    const int64_t task_n = is_depthwise ? tuned.task.n : tuned.task.n * tuned.task.sets;
    plan.task = level(tuned.task.patch.positions(), task_n, limit, plan.tile);
    share_among_cores(plan.task, extents, plan.tile, c, machine.cores);
    plan.panel = level(tuned.panel.m, tuned.panel.n, plan.task, plan.tile);
    const int64_t sums_per_channel = element_count(plan.panel) / plan.panel[c] * element_count(strides);
    plan.block =
        level(tuned.block.m, std::min(tuned.block.n, machine.l2_bytes / 4 / f32_bytes / sums_per_channel),
              plan.panel, plan.tile);
    plan.order = tuned.panel.order;

    plan.source_staging = !is_worth_staging(problem, plan.panel, plan.source_k) ? Staging::none
                          : plan.source_k >= channels                           ? Staging::each_panel
                                                                                : Staging::each_k_panel;
    plan.weight_staging = !stages_weights             ? Staging::each_tile_column
                          : plan.weight_k >= channels ? Staging::each_panel
                                                      : Staging::each_k_panel;
    for (Shape *box : {&plan.task, &plan.panel, &plan.block}) {
        std::ranges::transform(*box, strides, box->begin(), [](int64_t side, int64_t stride) {
            return std::min<int64_t>(side * stride, 1 << 30);
        });
    }
    return {plan};
}

// A task owns a box of the weights, and steps through the rows of one image after another.
DefinitionPlan plain_plan(const Convolution &problem, const WeightGradientPlan &tuned,
                          const CpuMachine &machine) {
    const Shape extents = innermost_first(problem.weight);
    const Shape positions = innermost_first(output_shape(problem));
    const size_t i = problem.spatial_rank();
    const size_t c = i + 1;

    PlainPlan plan;
    plan.lane_axis = static_cast<int64_t>(c);
    plan.lanes = std::max<int64_t>(machine.f32_lanes() / 2, 1);  // The sums are in f64.
    fit_tile(plan, extents, extents[i] > 1 ? i : 0, 2, machine);

    plan.task = extents;
    plan.task[i] = even_size(extents[i], tuned.task.k / (element_count(extents) / extents[i] / extents[c]),
                             plan.tile[i]);
    plan.task[c] = even_size(extents[c], tuned.task.n, plan.tile[c]);
    share_among_cores(plan.task, extents, plan.tile, c, machine.cores);
    plan.panel = plan.block = plan.task;

    Shape step(positions.begin(), positions.begin() + problem.spatial_rank());
    const int64_t slice = element_count(step) / step.back();
    step.back() = step_near(tuned.panel.patch.positions() / slice, step.back());
    plan.block_k = plan.weight_k = plan.source_k = step.back();
    plan.source_is_planar = problem.layout == Layout::channels_first && extents[i] > 1;
    plan.source_staging =
        is_worth_staging(problem, step, plan.task[i]) ? Staging::each_k_panel : Staging::none;
    plan.weight_staging =
        element_count(step) * plan.tile[c] <= most_panel_elements ? Staging::each_tile_column : Staging::none;
    return {plan};
}

DefinitionPlan plain_plan(const Pad &problem, const PadPlan &tuned, const CpuMachine & /*machine*/) {
    const Shape result = result_shape(problem);
    const int64_t row = result[memory_order(static_cast<int>(result.size()), problem.layout).back()];
    const int64_t rows =
        std::min(tuned.block.positions() * tuned.blocks_per_task, element_count(result)) / row;
    const auto lanes = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(row)));
    return {PlainPadPlan{std::clamp<int64_t>(rows, 1, 1 << 20), std::min(tuned.lanes, lanes)}};
}

// Any other kind of plan has no levels to follow. The validator refuses the ops that have no definition.
template <typename Other>
DefinitionPlan plain_plan(const Op & /*problem*/, const Other & /*plan*/, const CpuMachine & /*machine*/) {
    return {NaivePlan{}};
}

}  // namespace

DefinitionPlan as_plain(const Problem &problem, const Plan &tuned, const CpuMachine &machine) {
    DefinitionPlan plan = visit_together<DefinitionPlan>(
        problem, tuned,
        [&](const auto &op, const auto &kind) { return plain_plan(planned_as(op), kind, machine); });
    // Nothing bounds the panel around windows whose sizes come at run time.
    if (auto *plain = std::get_if<PlainPlan>(&plan.loops);
        plain != nullptr && problem.get<Convolution>().has_dynamic_window()) {
        plain->source_staging = Staging::none;
    }
    return plan;
}

}  // namespace tilewright
