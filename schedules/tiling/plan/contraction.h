// Every convolution op as one sliding-window product. Along each axis,
//
//   result[position * result_step + phase - result_shift] =
//       sum over taps of  weight[phase, tap] *
//                         source[position * position_step + tap * tap_step + origin(phase)]
//
// A forward convolution has one phase. An input gradient or a transposed convolution has up to `stride`
// phases along each axis, each with its own share of the flipped kernel, so no inserted zero is ever
// multiplied. A weight gradient has its forward op's product, summed along another side; see
// gradient_geometry.h.
#pragma once

#include <optional>

#include "problem/ops/convolution.h"
#include "schedules/tiling/plan/weight_gradient_plan.h"

namespace tilewright {

struct ProductAxis {
    Size source_extent = 1;
    Size result_extent = 1;
    Size positions = 1;  // The positions in each phase. The last may fall outside the result.
    Size phases = 1;
    Size taps = 1;  // The taps of the phase that has the most.
    Size position_step = 1;
    Size tap_step = 1;
    Size result_step = 1;
    Size result_shift = 0;

    // These say which weights a phase takes: every `kernel_step`th one, in reverse order if `transposed`.
    bool transposed = false;
    Size kernel = 1;
    Size kernel_step = 1;
    Size dilation = 1;
    Size padding = 0;  // The padding at the beginning of the axis.

    bool reads_padding = false;  // Some tap of some position lies outside the source.
    bool reads_source = true;    // Some tap of some position lies inside the source.

    // An axis that is transformed by Winograd's F(outputs, kernel_taps) has a product at each of the
    // transform's points, and its `positions` count Winograd tiles. A strided window is split into
    // `position_step` dense ones, which are then its `taps`. A dilated window is dense among every
    // `spacing`th position, so that many tiles interleave.
    int64_t outputs = 1;
    Size kernel_taps = 1;  // The taps of one dense window. Without a transform, this equals `taps`.
    Size spacing = 1;
    // The transform back also takes the gradient of this kind of padding; see border.h.
    PadMode absorbed_mode = PadMode::constant;

    bool is_transformed() const { return outputs > 1; }
    int64_t points() const { return is_transformed() ? outputs + int64_t{kernel_taps} - 1 : 1; }

    // Whether every phase has all `taps`.
    bool phases_are_full() const { return surely(equal(kernel_taps * result_step, kernel)); }
};

struct Contraction {
    ProductAxis depth, height, width;
    Size images = 1;
    Size groups = 1;
    // This and the next count one group's channels. Channels that share an element count once.
    Size source_channels = 1;
    Size result_channels = 1;
    // The bytes of one such channel, as the tensors store it.
    int64_t source_element_bytes = f32_bytes;
    int64_t result_element_bytes = f32_bytes;
    int64_t phases_in_n = 1;  // This many phases of the width are part of N, outside the channels.
    // K packing may take a whole row of the window for one pixel's channels; see k_packing.h. This is then
    // the problem's own width, and `width` has one tap.
    std::optional<ProductAxis> width_in_k;
    Size spare_channels = 0;  // The last element of K has room for this many more. Their weights are zero.
    // About this many instructions go on each vector of the source, for its steps and to widen it; and on
    // each of the result as it is stored.
    int64_t source_step_instructions = 0, widening_instructions = 0;
    int64_t result_step_instructions = 0;
    bool is_exact = false;  // Whether its arithmetic is.

    // This says whether reads outside the source give zero. It is always true of an input gradient, whose
    // border pass deals with `padding_mode`.
    bool pads_with_zeros = true;
    Size border_positions = 0;    // The positions of each image that the border pass computes again.
    bool sums_positions = false;  // It is true for a weight gradient, which sums along M.

    // A tensor is *planar* if its neighbours in memory are positions, and not channels.
    bool source_is_planar = false;
    bool result_is_planar = false;

    // With `Algorithm::depthwise` the groups are N, and a group's channels are the sets.
    Size n = 1;
    Size sets = 1;

    // These describe a problem with a `?`. They say whether it has one, whether the width was given no
    // typical value, and which sides of a task the caller asks for at run time.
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
    int64_t reading_instructions() const { return source_step_instructions + widening_instructions; }
    bool repeats_source() const {
        return !pads_with_zeros && (depth.reads_padding || height.reads_padding || width.reads_padding);
    }
    Size window_taps() const { return height.taps * width.taps; }

    // Whether no two windows in a plane overlap, and none of them meets padding.
    bool has_disjoint_windows() const;

    // The most depth taps that meet the source at any one position. In a thin volume, the others meet only
    // zeros.
    Size live_depth_taps() const;
};

// The most positions that a weight gradient may add up in a row. Adding a constant L times errs by as much as
// 3L/8 roundings, since they all go the same way, and the bound for K positions allows about 2 sqrt(K).
Size longest_direct_sum(const Contraction &product);

// Returns the axis cut into Winograd tiles of `outputs` results each. A value of 1 leaves it as it is.
ProductAxis transformed(ProductAxis axis, int64_t outputs);

// Phases can join N where they read the same window, and where a row's channels and positions are one dense
// range. Filling a window up with zero weights would be wrong: it would spread NaN.
bool can_put_phases_in_n(const Convolution &problem);

// Of the plan, this reads only the fields that say which product is computed, and none of its sizes.
Contraction make_contraction(const Convolution &problem, const ConvolutionPlan &plan = {});

}  // namespace tilewright
