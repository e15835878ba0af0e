// `grid_sample` and `resample`, which read the input between its elements. Each *position* of the output is a
// weighted sum of a few elements, its *taps*. Which those are and what they weigh is the same for every
// channel, so both ops work that out first, and differ only in how.
#pragma once

#include "problem/axis_map.h"

namespace tilewright {

struct Interpolation : Op {
    // In memory the input is `images` x `outer` x `elements` x `inner`, and the output has `positions` in the
    // place of `elements`. The taps depend only on the image and the position.
    struct Extents {
        Size images, outer, elements, positions, inner;
        Size taps;
    };
    virtual Extents extents() const = 0;

    bool operator==(const Interpolation &) const = default;
};

// A grid gives each position's coordinates, last axis first, from -1 at one end of an axis to 1 at the other.
struct GridSample : Interpolation {
    Shape size;  // The spatial extents of the grid and of the output.
    enum Mode { nearest, linear, cubic } mode = linear;
    enum Outside { zeros, border, reflection } padding_mode = zeros;
    bool align_corners = false;

    // Of two nearest elements, the one with the even index wins. PyTorch reflects the indices before it looks
    // at them, and ONNX afterwards.
    bool rounds_first = false;

    static constexpr float cubic_coefficient = -0.75F;

    bool operator==(const GridSample &) const = default;

    int taps_along_axis() const { return mode == nearest ? 1 : mode == linear ? 2 : 4; }

    std::string_view name() const override { return "grid_sample"; }
    void visit(Keys &keys) override;
    void check(int64_t most_elements) const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    Extents extents() const override;
};

// Resizes one axis through a filter, which is centred on the coordinate that a rule gives.
struct Resample : Interpolation {
    int64_t axis = 0;
    int64_t extent = 1, scale = 1, divisor = 1;  // These and the rule are as in an `AxisMap`.
    RoundedCoordinate::Rule rule = RoundedCoordinate::half_pixel;

    enum Filter { linear, cubic } filter = cubic;
    float coefficient = -0.75F;    // The slope of the cubic at a distance of 1.
    bool antialias = false;        // Where the axis shrinks, the filter is widened as much.
    bool exclude_outside = false;  // Taps beyond the input weigh nothing, and do not read its nearest end.

    bool operator==(const Resample &) const = default;

    int radius() const { return filter == cubic ? 2 : 1; }

    // PyTorch's rules multiply by the scale, where ONNX's divide by it.
    bool multiplies() const { return rule >= RoundedCoordinate::product; }

    std::string_view name() const override { return "resample"; }
    void visit(Keys &keys) override;
    void check(int64_t most_elements) const override;
    std::vector<ShapeRule> rules() const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    Extents extents() const override;
};

}  // namespace tilewright
