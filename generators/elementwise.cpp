#include "generators/elementwise.h"

#include "generators/ieee.h"
#include "generators/sizes.h"

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Func;

Expr f32(Size size) {
    return cast<float>(i32(size));
}

// Where an index of the output lies in the input: at the element `whole`, or past it. `near` and `far` are
// the weights of that element and of the next.
struct InputCoordinate {
    Expr whole, near, far;
};

// The coordinate (scale * i + offset) / divisor is kept as a whole part and a remainder, so that no rounding
// can move it across an element.
InputCoordinate exact_coordinate(const MappedAxis &axis, const Expr &i) {
    const SizedAxisMap &map = axis.map;
    const Size reach =
        greater(map.scale * map.extent + greater(map.offset, 0), axis.input_extent * map.divisor);
    const Halide::Type type = Halide::Int(reach.is_known() && reach <= INT32_MAX ? 32 : 64);
    const auto wide = [&](Size size) { return cast(type, i32(size)); };
    const Expr numerator = clamp(wide(map.scale) * i + wide(map.offset), cast(type, 0),
                                 wide(axis.input_extent - 1) * wide(map.divisor));
    const Expr remainder = cast<int>(numerator % wide(map.divisor));
    const auto share = [&](const Expr &part) { return ieee::divide(cast<float>(part), f32(map.divisor)); };
    return {cast<int>(numerator / wide(map.divisor)), share(i32(map.divisor) - remainder), share(remainder)};
}

Expr by_rule(const MappedAxis &axis, const RoundedCoordinate &rounded, const Expr &index) {
    using ieee::add, ieee::subtract, ieee::multiply, ieee::divide;
    using enum RoundedCoordinate::Rule;
    const Expr i = cast<float>(index);
    const Expr centre = add(i, 0.5F);
    const Expr scale = scale_of(axis.map);
    const Expr last = subtract(f32(axis.input_extent), 1.0F);
    const Expr gaps = subtract(f32(axis.map.extent), 1.0F);
    const auto unless_alone = [&](const Expr &coordinate, const Expr &otherwise) {
        return ieee::choose(i32(axis.map.extent) > 1, coordinate, otherwise);
    };
    switch (rounded.rule) {
    case asymmetric: return divide(i, scale);
    case half_pixel: return subtract(divide(centre, scale), 0.5F);
    case pytorch_half_pixel: return unless_alone(subtract(divide(centre, scale), 0.5F), 0.0F);
    case tf_half_pixel_for_nn: return divide(centre, scale);
    case align_corners: return unless_alone(divide(multiply(i, last), gaps), 0.0F);
    case product: return multiply(i, scale);
    case centred_product: return multiply(centre, scale);
    case half_pixel_product: return subtract(multiply(centre, scale), 0.5F);
    case half_pixel_symmetric: {
        const Expr covered = divide(f32(axis.map.extent), multiply(scale, f32(axis.input_extent)));
        const Expr margin = multiply(multiply(f32(axis.input_extent), 0.5F), subtract(1.0F, covered));
        const Expr half(0.5);
        const Expr within = divide(add(cast<double>(i), half), cast<double>(scale));
        return ieee::to_single(subtract(add(cast<double>(margin), within), half));
    }
    case tf_crop_and_resize: break;
    }
    const Expr along = divide(multiply(multiply(i, rounded.end - rounded.start), last), gaps);
    return unless_alone(add(multiply(rounded.start, last), along),
                        multiply((rounded.start + rounded.end) / 2, last));
}

Expr is_unscaled(const SizedAxisMap &map) {
    return ieee::equal(scale_of(map), 1.0F);
}

// Whether a coordinate that lies this far past an element is rounded to the next one.
Expr rounds_up(RoundedCoordinate::Rounding rounding, const Expr &past) {
    const Expr past_middle = ieee::subtract(past, 0.5F);
    switch (rounding) {
    case RoundedCoordinate::ceil: return ieee::less(0.0F, past);
    case RoundedCoordinate::round_prefer_floor: return ieee::less(RoundedCoordinate::tie_width, past_middle);
    case RoundedCoordinate::round_prefer_ceil:
        return ieee::at_most(-RoundedCoordinate::tie_width, past_middle);
    default: return cast<bool>(0);
    }
}

InputCoordinate rounded_coordinate(const MappedAxis &axis, const RoundedCoordinate &rounded, const Expr &i) {
    const bool is_linear = axis.map.kind == MapKind::linear;
    const Expr at = ieee::bounded(by_rule(axis, rounded, i), 0.0F,
                                  is_linear ? f32(axis.input_extent - 1) : Expr(0x1p30F));
    const Expr below = cast<int>(at);
    const Expr past = ieee::choose(is_unscaled(axis.map), 0.0F, ieee::subtract(at, cast<float>(below)));
    const Expr whole = is_linear ? below : below + cast<int>(rounds_up(rounded.rounding, past));
    return {select(is_unscaled(axis.map), i, whole), ieee::subtract(1.0F, past), past};
}

Func mapped_along(const Func &input, size_t dimension, const MappedAxis &axis, const Func &indices) {
    const std::vector<Halide::Var> x = input.args();
    const Expr i = x[dimension];
    const auto input_at = [&](const Expr &index) -> Expr {
        std::vector<Expr> at(x.begin(), x.end());
        at[dimension] = clamp(index, 0, i32(axis.input_extent) - 1);
        return input(at);
    };

    Func output("mapped");
    if (axis.map.kind == MapKind::gather) {
        output(x) = input_at(indices(i));
        return output;
    }
    const auto [whole, near, far] =
        axis.map.rounded ? rounded_coordinate(axis, *axis.map.rounded, i) : exact_coordinate(axis, i);
    output(x) = axis.map.kind == MapKind::nearest ? input_at(whole)
                                                  : ieee::add(ieee::multiply(input_at(whole), near),
                                                              ieee::multiply(input_at(whole + 1), far));
    return output;
}

Func filled_outside(const Func &inside, size_t dimension, const MappedAxis &axis,
                    const RoundedCoordinate &crop) {
    const std::vector<Halide::Var> x = inside.args();
    const Expr at = by_rule(axis, crop, x[dimension]);
    const Expr is_outside = ieee::less(at, 0.0F) || ieee::less(f32(axis.input_extent - 1), at);
    Func output("cropped");
    output(x) = ieee::choose(is_outside && !is_unscaled(axis.map), ieee::constant(crop.outside), inside(x));
    return output;
}

}  // namespace

Expr scale_of(const SizedAxisMap &map) {
    return ieee::divide(f32(map.scale), f32(map.divisor));
}

Expr coordinate_by_rule(const MappedAxis &axis, const RoundedCoordinate &rounded, const Expr &index) {
    return ieee::choose(is_unscaled(axis.map), cast<float>(index), by_rule(axis, rounded, index));
}

Func mapped(const Func &input, const std::vector<MappedAxis> &axes, const Func &indices) {
    Func output = input;
    for (size_t dimension = 0; dimension < axes.size(); ++dimension) {
        if (axes[dimension].map.kind != MapKind::same) {
            output = mapped_along(output, dimension, axes[dimension], indices);
        }
    }
    // This comes last, so that no interpolation mixes what lies outside with anything else.
    for (size_t dimension = 0; dimension < axes.size(); ++dimension) {
        if (const MappedAxis &axis = axes[dimension]; axis.map.rounded && axis.map.crops()) {
            output = filled_outside(output, dimension, axis, *axis.map.rounded);
        }
    }
    return output;
}

}  // namespace tilewright
