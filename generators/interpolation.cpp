#include "generators/interpolation.h"

#include <cmath>

#include "generators/elementwise.h"
#include "generators/ieee.h"
#include "generators/sizes.h"
#include "problem/dynamic.h"

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::Tuple;
using Halide::Var;

// A coordinate beyond this is past the end of any axis, and its taps still have 32-bit indices.
constexpr float farthest = 0x1.8p30F;

// A coordinate that is not NaN, as the element at or below it and the distance past that. Halide
// would take the element to be any integer, and refuse sums with it that might overflow, unless it is
// clamped.
Tuple whole_and_past(const Expr &coordinate) {
    const Expr near = ieee::bounded(coordinate, -farthest, farthest);
    const Expr truncated = clamp(cast<int>(near), -static_cast<int>(farthest), static_cast<int>(farthest));
    const Expr whole = truncated - cast<int>(ieee::less(near, cast<float>(truncated)));
    return {whole, ieee::subtract(near, cast<float>(whole))};
}

// Keys's cubic, in factors that are exactly zero at its roots.
Expr cubic_weight(const Expr &distance, float slope) {
    const Expr d = min(abs(distance), 2);
    return select(d < 1, (1 - d) * (1 + d - (slope + 2) * d * d), slope * (d - 1) * (d - 2) * (d - 2));
}

// The element that an index stands for, where it may lie outside the axis.
Expr padded_index(const GridSample &problem, const Expr &index, const Expr &extent) {
    if (problem.padding_mode != GridSample::reflection) {
        const Expr nearest = clamp(index, 0, extent - 1);
        return problem.padding_mode == GridSample::border ? nearest : select(nearest == index, nearest, -1);
    }
    // The mirrors stand on the end elements, or else beside them, so that those are seen twice.
    const int twice = problem.align_corners ? 0 : 1;
    const Expr period = cast<uint32_t>(extent - 1 + twice) * 2;
    const Expr within = cast<uint32_t>(select(index < 0, -index - twice, index)) % max(period, 1);
    return clamp(cast<int>(min(within, period - twice - within)), 0, extent - 1);
}

// It adds the stages of one axis, and returns the last, which has the form of a table.
Func taps_along(const GridSample &problem, const Expr &normalised, Size size, const std::vector<Var> &x,
                std::vector<Func> &stages) {
    const Var &position = x[0];
    const Var &tap = x[1];
    const Var &image = x[2];
    const Expr extent = i32(size);
    const Expr span = cast<float>(problem.align_corners ? extent - 1 : extent);
    const Expr coordinate = ieee::subtract(ieee::multiply(ieee::add(normalised, 1.0F), span / 2),
                                           problem.align_corners ? 0.0F : 0.5F);
    const Expr is_lost = problem.padding_mode == GridSample::reflection
                             ? ieee::is_nan(coordinate) || ieee::less(farthest, ieee::magnitude(coordinate))
                             : ieee::is_nan(coordinate);
    Func place = stages.emplace_back("place");
    const Tuple split = whole_and_past(ieee::choose(is_lost, 0.0F, coordinate));
    place(position, image) = {split[0], split[1], ieee::choose(is_lost, ieee::constant(NAN), 1.0F)};
    const Expr whole = place(position, image)[0];
    const Expr past = place(position, image)[1];
    const Expr one_or_nan = place(position, image)[2];

    const auto element = [&](const Expr &offset) { return padded_index(problem, whole + offset, extent); };
    Func taps = stages.emplace_back("axis_taps");
    if (problem.mode == GridSample::nearest) {
        const bool reflects_first = problem.padding_mode == GridSample::reflection && !problem.rounds_first;
        const Expr is_odd = (reflects_first ? element(0) : whole) % 2 == 1;
        taps(x) = {element(cast<int>(ieee::less(0.5F, past) || (ieee::equal(past, 0.5F) && is_odd))),
                   one_or_nan};
    } else if (problem.mode == GridSample::linear) {
        taps(x) = {element(tap),
                   ieee::multiply(ieee::choose(tap == 0, ieee::subtract(1.0F, past), past), one_or_nan)};
    } else {
        const Expr weight = cubic_weight(cast<float>(tap - 1) - past, GridSample::cubic_coefficient);
        taps(x) = {element(tap - 1), ieee::choose(ieee::is_nan(one_or_nan), one_or_nan, weight)};
    }
    return taps;
}

}  // namespace

TapTable taps_of(const GridSample &problem, const Func &grid) {
    const Var position("position");
    const Var tap("tap");
    const Var image("image");
    const Sizes input = SizeOf(problem)(problem.input);
    TapTable table = {Func("taps"), {}};
    Expr index = 0;
    Expr is_missing = cast<bool>(0);
    Expr weight;
    Expr later_taps = tap;
    Size stride = 1;
    for (int axis = 0; axis < std::ssize(problem.size); ++axis) {
        const Size extent = input[input.size() - 1 - axis];
        const Func along =
            taps_along(problem, grid(axis, position, image), extent, {position, tap, image}, table.stages);
        const Tuple own = along(position, later_taps % problem.taps_along_axis(), image);
        index += own[0] * i32(stride);
        is_missing = is_missing || own[0] < 0;
        weight = axis == 0 ? own[1] : ieee::multiply(weight, own[1]);
        later_taps /= problem.taps_along_axis();
        stride = stride * extent;
    }
    table.taps(position, tap, image) = {select(is_missing, -1, index), weight};
    table.stages.push_back(table.taps);
    return table;
}

// The taps are the elements within the filter's reach of the coordinate, and their weights add up to 1.
TapTable taps_of(const Resample &problem) {
    const Var position("position");
    const Var tap("tap");
    const Var image("image");
    const SizeOf size(problem);
    const Interpolation::Extents extents = problem.extents();
    const MappedAxis axis = {
        {MapKind::linear, extents.positions, size(problem.scale), 0, size(problem.divisor)},
        extents.elements};
    const Expr scale = scale_of(axis.map);
    const Expr spacing = problem.multiplies() ? scale : ieee::divide(1.0F, scale);
    const Expr width = problem.antialias ? ieee::maximum(spacing, 1.0F) : Expr(1.0F);
    const Expr reach = ieee::multiply(width, static_cast<float>(problem.radius()));

    Func place("place");
    const Tuple centre = whole_and_past(coordinate_by_rule(axis, {problem.rule}, position));
    const Expr first = whole_and_past(ieee::subtract(centre[1], reach))[0] + 1;
    place(position) = {centre[0], centre[1], clamp(first, -i32(extents.taps), 1)};

    const Expr offset = place(position)[2] + tap;
    const Expr index = place(position)[0] + offset;
    const Expr element = clamp(index, 0, i32(extents.elements) - 1);
    const Expr distance = ieee::subtract(cast<float>(offset), place(position)[1]);
    const Expr counts =
        ieee::at_most(distance, reach) && (problem.exclude_outside ? element == index : cast<bool>(1));
    const Expr weight = problem.filter == Resample::cubic
                            ? cubic_weight(distance / width, problem.coefficient)
                            : max(1 - abs(distance / width), 0);
    Func filtered("filtered");
    filtered(position, tap) = {select(counts, element, -1), select(counts, weight, 0.0F)};

    Func sum("weight_sum");
    sum(position) += filtered(position, Halide::RDom(0, i32(extents.taps), "weighed"))[1];
    Func taps("taps");
    taps(position, tap, image) = {
        filtered(position, tap)[0],
        ieee::divide(filtered(position, tap)[1],
                     ieee::choose(ieee::is_zero(sum(position)), 1.0F, sum(position)))};
    return {taps, {place, filtered, sum, taps}};
}

// The sum starts from minus zero, which leaves even the sign of a lone tap's zero as it is.
Func interpolated(const Func &input, const Func &taps, const Interpolation::Extents &extents) {
    const std::vector<Var> x = input.args();
    const Halide::RDom tap(0, i32(extents.taps), "tap");
    const Expr index = taps(x[1], tap, x[3])[0];
    const Expr value = input(x[0], clamp(index, 0, i32(extents.elements) - 1), x[2], x[3]);
    Func total("total");
    total(x) = ieee::constant(-0.0F);
    total(x) =
        ieee::add(total(x), ieee::multiply(taps(x[1], tap, x[3])[1], ieee::choose(index >= 0, value, 0.0F)));
    return total;
}

}  // namespace tilewright
