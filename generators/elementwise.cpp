#include "generators/elementwise.h"

#include "generators/ieee.h"
#include "generators/sizes.h"

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Func;

// The input coordinate (scale * i + offset) / divisor, held between the axis's ends. It is kept as a whole
// part and a remainder, so that no rounding can move it across an element.
struct InputCoordinate {
    Expr whole, remainder;

    InputCoordinate(const MappedAxis &axis, const Expr &i) {
        const auto &[kind, extent, scale, offset, divisor] = axis.map;
        const Size reach = greater(scale * extent + greater(offset, 0), axis.input_extent * divisor);
        const Halide::Type type = Halide::Int(reach.is_known() && reach <= INT32_MAX ? 32 : 64);
        const auto wide = [&](Size size) { return cast(type, i32(size)); };
        const Expr numerator =
            clamp(wide(scale) * i + wide(offset), cast(type, 0), wide(axis.input_extent - 1) * wide(divisor));
        whole = clamp(cast<int>(numerator / wide(divisor)), 0, i32(axis.input_extent) - 1);
        remainder = cast<int>(numerator % wide(divisor));
    }
};

Func mapped_along(const Func &input, size_t dimension, const MappedAxis &axis, const Func &indices) {
    const std::vector<Halide::Var> x = input.args();
    const Expr i = x[dimension];
    const Expr last = i32(axis.input_extent) - 1;
    const auto input_at = [&](const Expr &index) -> Expr {
        std::vector<Expr> at(x.begin(), x.end());
        at[dimension] = index;
        return input(at);
    };

    Func output("mapped");
    if (axis.map.kind == MapKind::gather) {
        output(x) = input_at(clamp(indices(i), 0, last));
    } else if (axis.map.kind == MapKind::nearest) {
        output(x) = input_at(InputCoordinate(axis, i).whole);
    } else {
        const auto [below, remainder] = InputCoordinate(axis, i);
        const Expr divisor = i32(axis.map.divisor);
        const auto weighted = [&](const Expr &index, const Expr &share) {
            return ieee::multiply(input_at(index), ieee::divide(cast<float>(share), cast<float>(divisor)));
        };
        output(x) =
            ieee::add(weighted(below, divisor - remainder), weighted(min(below + 1, last), remainder));
    }
    return output;
}

}  // namespace

Func mapped(const Func &input, const std::vector<MappedAxis> &axes, const Func &indices) {
    Func output = input;
    for (size_t dimension = 0; dimension < axes.size(); ++dimension) {
        if (axes[dimension].map.kind != MapKind::same) {
            output = mapped_along(output, dimension, axes[dimension], indices);
        }
    }
    return output;
}

}  // namespace tilewright
