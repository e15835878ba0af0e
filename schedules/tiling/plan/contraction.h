// Every convolution op as one sliding-window product. Along each axis,
//
//   result[position * result_step + phase - result_shift] =
//       sum over taps of  source[position * position_step + tap * tap_step + origin(phase)] * weight[phase,
//       tap]
//
// A forward convolution has one phase. An input gradient or a transposed convolution has one per stride, each
// with its own share of the flipped kernel, so no inserted zero is ever multiplied. A weight gradient
// has its forward op's product, summed along another side; see gradient_geometry.h.
#pragma once

#include "problem/problem.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

struct ProductAxis {
    Size source_extent = 1;
    Size result_extent = 1;
    Size positions = 1;  // In each phase. The last may fall outside the result.
    Size phases = 1;
    Size taps = 1;  // In the phase that has most.
    Size position_step = 1;
    Size tap_step = 1;
    Size result_step = 1;
    Size result_shift = 0;

    // Which weights a phase takes: every `kernel_step`th, in reverse if `transposed`.
    bool transposed = false;
    Size kernel = 1;
    Size kernel_step = 1;
    Size dilation = 1;
    Size padding = 0;  // At the beginning.

    bool reads_padding = false;  // Some tap of some position lies outside the source.
    bool reads_source = true;    // And some inside it.

    // Transformed by F(outputs, kernel_taps), an axis has a product at each of its points, and `positions`
    // counts tiles. A strided window splits into `position_step` dense ones, which are then its `taps`. A
    // dilated one is dense among every `spacing`th position, so that many tiles interleave.
    int64_t outputs = 1;
    Size kernel_taps = 1;  // Of one dense window. Without a transform, `taps`.
    Size spacing = 1;
    PadMode absorbed_mode =
        PadMode::constant;  // The padding whose gradient the transform takes; see border.h.

    bool is_transformed() const { return outputs > 1; }
    int64_t points() const { return is_transformed() ? outputs + int64_t{kernel_taps} - 1 : 1; }

    // Whether every phase has all `taps`.
    bool phases_are_full() const { return surely(equal(kernel_taps * result_step, kernel)); }
};

struct Contraction {
    ProductAxis depth, height, width;
    Size images = 1;
    Size groups = 1;
    Size source_channels = 1;  // In each group, as is the next. Channels that share an element count once.
    Size result_channels = 1;
    int64_t phases_in_n = 1;  // Width phases that are part of N, outside the channels.

    bool pads_with_zeros = true;  // As a gradient does, whose `padding_mode` is the concern of its border.
    Size border_positions = 0;    // In each image, that a second pass redoes.
    bool sums_positions = false;  // Of a weight gradient.

    // Whether neighbours in memory are positions, and not channels.
    bool source_is_planar = false;
    bool result_is_planar = false;

    // With `Algorithm::depthwise` the groups are N, and a group's channels are the sets.
    Size n = 1;
    Size sets = 1;

    // Of a problem with a `?`: whether any of it is dynamic, whether the width has no typical value, and the
    // caller's tiles.
    bool is_dynamic = false;
    bool is_width_guessed = false;
    std::array<Size, 3> task_sides;

    bool has_dynamic_k() const { return !(source_channels * depth.taps * window_taps()).is_known(); }
    Size planes() const { return images * depth.positions; }
    Size phases() const { return depth.phases * height.phases * width.phases; }
    Size result_elements() const {
        return images * groups * result_channels * depth.result_extent * height.result_extent *
               width.result_extent;
    }
    int64_t points() const { return depth.points() * height.points() * width.points(); }
    bool reads_source() const { return depth.reads_source && height.reads_source && width.reads_source; }
    Size window_taps() const { return height.taps * width.taps; }

    // Within a plane; and none of them meets padding.
    bool has_disjoint_windows() const;

    // The most that meet the source at one position: in a thin volume, the rest meet only zeros.
    Size live_depth_taps() const;
};

// The most positions that a weight gradient may add up in a row. Adding a constant L times errs by as much as
// 3L/8 roundings, since they all go the same way, and the bound for K positions allows about 2 sqrt(K).
Size longest_direct_sum(const Contraction &product);

// The axis cut into Winograd tiles of so many outputs. 1 leaves it as it is.
ProductAxis transformed(ProductAxis axis, int64_t outputs);

// Phases can join N where they read the same window, and where a row's channels and positions are one dense
// range. Filling a window up with zero weights would be wrong: it would spread NaN.
bool can_put_phases_in_n(const Problem &problem);

// Reads the plan's algorithm part alone.
Contraction make_contraction(const Problem &problem, const ConvolutionPlan &plan = {});

}  // namespace tilewright
