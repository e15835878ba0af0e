#include "problem/ops/interpolation.h"

#include <cmath>

#include "problem/dynamic.h"
#include "problem/layout.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr int64_t most_filter_taps = 1 << 16;

constexpr auto sampling_words = std::to_array<Spelling<GridSample::Mode>>(
    {{"linear", GridSample::linear}, {"nearest", GridSample::nearest}, {"cubic", GridSample::cubic}});
constexpr auto outside_words = std::to_array<Spelling<GridSample::Outside>>(
    {{"zeros", GridSample::zeros}, {"border", GridSample::border}, {"reflection", GridSample::reflection}});
constexpr auto filter_words =
    std::to_array<Spelling<Resample::Filter>>({{"cubic", Resample::cubic}, {"linear", Resample::linear}});

}  // namespace

void GridSample::visit(Keys &keys) {
    check_rank("input", input, 3, 5, "it has 3 to 5 axes, NxCx[Dx][Hx]W");
    keys.shape("size", size, "64x64", -1);
    check_rank("size", size, input.size() - 2, input.size() - 2, "it has an extent for each spatial axis");
    keys.allow_dynamic_extents(size, "size");
    keys.word("mode", mode, sampling_words, linear);
    keys.word("padding_mode", padding_mode, outside_words, zeros);
    keys.flag("align_corners", align_corners);
    if (mode == nearest && padding_mode == reflection) {
        keys.flag("round_first", rounds_first);
    }
}

void GridSample::check(int64_t /*most_elements*/) const {
    check_floating(*this);
    check_operands_are_flat(*this);
}

Sizes GridSample::output_sizes() const {
    const SizeOf size_of(*this);
    Sizes output = size_of(size);
    output.insert(output.begin(), {size_of(input[0]), size_of(input[1])});
    return output;
}

std::vector<Operand> GridSample::operands() const {
    Sizes grid = output_sizes();
    grid.erase(grid.begin() + 1);
    grid.emplace_back(std::ssize(size));
    return {dense_operand("input", Role::source, dtype, SizeOf(*this)(input), layout),
            dense_operand("grid", Role::other, DataType::f32, grid),
            dense_operand("output", Role::result, dtype, output_sizes(), layout)};
}

Interpolation::Extents GridSample::extents() const {
    const SizeOf size_of(*this);
    const Sizes shape = size_of(input);
    const bool is_planar = layout == Layout::channels_first;
    return {.images = shape[0],
            .outer = is_planar ? shape[1] : Size(1),
            .elements = product_of({shape.begin() + 2, shape.end()}),
            .positions = product_of(size_of(size)),
            .inner = is_planar ? Size(1) : shape[1],
            .taps = saturating_product(Shape(size.size(), taps_along_axis()))};
}

void Resample::visit(Keys &keys) {
    check_rank("input", input, 1, 8, "no tensor has more than 8 axes");
    keys.key({"axis", "", [&](std::string_view text) { axis = parse_integer(text); },
              [&] { return std::to_string(axis); }, "2"});
    keys.word("rule", rule, rule_words, RoundedCoordinate::half_pixel);
    keys.count("extent", extent, "64", 1);
    keys.count("scale", scale, "64", multiplies() ? 0 : 1);
    keys.count("divisor", divisor, "64", 1);
    keys.word("filter", filter, filter_words, cubic);
    if (filter == cubic) {
        keys.real("coefficient", coefficient, -0.75F);
    }
    keys.flag("antialias", antialias);
    keys.flag("exclude_outside", exclude_outside);
}

void Resample::check(int64_t /*most_elements*/) const {
    constexpr float steepest = 16;
    check_floating(*this);
    require(*this, axis >= 0 && axis < std::ssize(input), "axis", "the input has no such axis");
    require(*this, rule != RoundedCoordinate::tf_crop_and_resize, "rule", "only a `map` can crop");
    if (!(std::abs(coefficient) <= steepest)) {
        refuse("coefficient={}: must be from {} to {}", coefficient, -steepest, steepest);
    }
    check_operands_are_flat(*this);
    require(*this, extents().taps <= most_filter_taps, "antialias",
            fmt::format("the filter would span more than {} elements", most_filter_taps));
}

std::vector<ShapeRule> Resample::rules() const {
    return {{at_most(extents().taps, most_filter_taps), "TW_TOO_LARGE"}};
}

Sizes Resample::output_sizes() const {
    const SizeOf size(*this);
    Sizes output = size(input);
    output[axis] = size(extent);
    return output;
}

std::vector<Operand> Resample::operands() const {
    return {dense_operand("input", Role::source, dtype, SizeOf(*this)(input), layout),
            dense_operand("output", Role::result, dtype, output_sizes(), layout)};
}

Interpolation::Extents Resample::extents() const {
    const SizeOf size(*this);
    Extents all = {1, 1, size(input[axis]), size(extent), 1, int64_t{2} * radius()};
    Size *side = &all.outer;
    for (const int other : memory_order(static_cast<int>(input.size()), layout)) {
        if (other == axis) {
            side = &all.inner;
        } else {
            *side = *side * size(input[other]);
        }
    }
    if (antialias) {
        all.taps = greater(all.taps, ceil_div(all.taps * size(multiplies() ? scale : divisor),
                                              size(multiplies() ? divisor : scale)));
    }
    return all;
}

}  // namespace tilewright
