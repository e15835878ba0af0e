// The streaming ops: elementwise chains, reductions and pools. They have no weights, and do so little with
// each element that their speed is that of memory. The `Problem` holds their input's shape and type.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "problem/steps.h"

namespace tilewright {

inline constexpr int most_streaming_axes = 8;
inline constexpr int most_linear_axes = 3;

// Whether an element that is only moved between these types does without f32, and so stays exact.
constexpr bool converts_by_bits(DataType from, DataType to) {
    const auto is_integer = [](DataType type) { return !is_floating(type) && type != DataType::boolean; };
    return from == to || (is_integer(from) && is_integer(to));
}

// Where a streaming op's tensors lie. A tensor without strides is dense in the problem's layout.
struct Placement {
    std::vector<int64_t> input_strides, output_strides;
    DataType output_type = DataType::f32;

    bool operator==(const Placement &) const = default;
};

// Which of the input's indices an index i of the output reads, along one axis.
enum class MapKind {
    same,
    gather,   // It reads the one that `indices[i]` names.
    nearest,  // It reads the one at or below the coordinate (scale * i + offset) / divisor.
    linear,   // It interpolates between the two on either side of that coordinate.
};

// A coordinate as ONNX Runtime or PyTorch works it out, in f32, from s = f32(scale) / f32(divisor). Their
// roundings decide which element is read, so each rule is a sequence of operations, and not just a line.
// docs/streaming.md lists them.
struct RoundedCoordinate {
    // clang-format off
    enum Rule {
        asymmetric, half_pixel, pytorch_half_pixel, tf_half_pixel_for_nn, half_pixel_symmetric, align_corners,
        product, centred_product, half_pixel_product,
        tf_crop_and_resize,
    } rule = asymmetric;
    // clang-format on
    enum Rounding { floor, ceil, round_prefer_floor, round_prefer_ceil } rounding = floor;  // For `nearest`.

    // A crop covers this part of the axis, and gives `outside` where that lies beyond the input.
    float start = 0, end = 1, outside = 0;

    // ONNX Runtime takes a coordinate to lie halfway between two elements if it is this near to that.
    static constexpr float tie_width = 1e-6F;

    bool operator==(const RoundedCoordinate &) const = default;
};

template <typename Number>
struct BasicAxisMap {
    MapKind kind = MapKind::same;
    Number extent = 0;  // The output has this extent, unless the kind is `same`.
    Number scale = 0, offset = 0, divisor = 0;
    std::optional<RoundedCoordinate> rounded = {};  // It takes the place of the exact coordinate.

    // The places of those among the four numbers that it has. A rounded coordinate has no offset.
    std::vector<int> numbers() const {
        return kind == MapKind::same     ? std::vector<int>{}
               : kind == MapKind::gather ? std::vector{0}
               : rounded                 ? std::vector{0, 1, 3}
                                         : std::vector{0, 1, 2, 3};
    }
    bool crops() const { return rounded && rounded->rule == RoundedCoordinate::tf_crop_and_resize; }
    bool operator==(const BasicAxisMap &) const = default;
};
using AxisMap = BasicAxisMap<int64_t>;

struct Elementwise : Placement {
    std::vector<AxisMap> map;  // One for each axis.
    Chain chain;

    // Whether each element of the output is one of the input's.
    bool only_moves() const {
        return chain.empty() && std::ranges::none_of(map, [](const AxisMap &axis) {
                   return axis.kind == MapKind::linear || axis.crops();
               });
    }
    bool operator==(const Elementwise &) const = default;
};

struct Reduce : Placement {
    // clang-format off
    enum Kind {
        sum, mean, product, max, min, l1, l2, sum_square, log_sum, log_sum_exp,
        argmax, argmin, argmax_last, argmin_last,
        inverse_rms, moments, softmax,
    } kind = sum;
    // clang-format on
    std::vector<int64_t> axes;  // In ascending order.
    float epsilon = 0;

    bool finds_index() const { return kind >= argmax && kind <= argmin_last; }
    bool serves_a_norm() const { return kind >= inverse_rms; }
    bool has_epsilon() const { return kind == inverse_rms || kind == moments; }
    bool has_second_output() const { return kind == moments || kind == softmax; }
    DataType default_output_type(DataType input) const {
        return finds_index() ? DataType::i64 : serves_a_norm() ? DataType::f32 : input;
    }
    bool operator==(const Reduce &) const = default;
};

struct PoolAxis {
    int64_t kernel = 1, stride = 1, dilation = 1;
    int64_t padding_begin = 0, padding_end = 0;

    int64_t window() const { return (kernel - 1) * dilation + 1; }
    bool operator==(const PoolAxis &) const = default;
};

struct Pool : Placement {
    std::vector<PoolAxis> axes;  // One for each spatial axis.
    bool ceil_mode = false;
    bool count_include_pad = true;

    int64_t taps() const {
        int64_t count = 1;
        for (const PoolAxis &axis : axes) {
            count *= axis.kernel;
        }
        return count;
    }
    bool operator==(const Pool &) const = default;
};

}  // namespace tilewright
