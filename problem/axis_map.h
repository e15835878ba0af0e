// How one axis of an `elementwise` problem's output reads the input: in step, by indices, or resized.
#pragma once

#include <optional>
#include <vector>

#include "problem/keys.h"

namespace tilewright {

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

inline constexpr auto rule_words = std::to_array<Spelling<RoundedCoordinate::Rule>>({
    {"asymmetric", RoundedCoordinate::asymmetric},
    {"half_pixel", RoundedCoordinate::half_pixel},
    {"pytorch_half_pixel", RoundedCoordinate::pytorch_half_pixel},
    {"tf_half_pixel_for_nn", RoundedCoordinate::tf_half_pixel_for_nn},
    {"half_pixel_symmetric", RoundedCoordinate::half_pixel_symmetric},
    {"align_corners", RoundedCoordinate::align_corners},
    {"product", RoundedCoordinate::product},
    {"centred_product", RoundedCoordinate::centred_product},
    {"half_pixel_product", RoundedCoordinate::half_pixel_product},
    {"tf_crop_and_resize", RoundedCoordinate::tf_crop_and_resize},
});

template <typename Number>
struct BasicAxisMap {
    MapKind kind = MapKind::same;
    Number extent = 0;  // The output has this extent, unless the kind is `same`.
    Number scale = 0, offset = 0, divisor = 0;
    std::optional<RoundedCoordinate> rounded = {};  // It takes the place of the exact coordinate.

    bool crops() const { return rounded && rounded->rule == RoundedCoordinate::tf_crop_and_resize; }
    bool operator==(const BasicAxisMap &) const = default;
};
using AxisMap = BasicAxisMap<int64_t>;
using SizedAxisMap = BasicAxisMap<Size>;

class SizeOf;

// The key `map`, which has an entry for each axis of `input`.
void visit_map(std::vector<AxisMap> &map, const Shape &input, Keys &keys);

SizedAxisMap sized(const AxisMap &map, const SizeOf &size);

}  // namespace tilewright
