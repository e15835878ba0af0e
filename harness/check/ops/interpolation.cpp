// Coordinates are part of these ops' meaning, so they are rounded to f32 as the kernels round them. The
// weights and the sums are not.
#include "harness/check/ops/products.h"
#include "harness/check/ops/sequential.h"
#include "harness/check/rounded_reading.h"
#include "problem/dynamic.h"

namespace tilewright {
namespace {

constexpr double farthest_coordinate = 0x1.8p30;

double single(double value) {
    return static_cast<float>(value);
}

struct WeightedElement {
    std::optional<int64_t> index;  // It has none where it reads a zero.
    Estimate weight;
};

Estimate cubic_at(double distance, double a) {
    const double d = std::abs(distance);
    return {d < 1   ? ((a + 2) * d - (a + 3)) * d * d + 1
            : d < 2 ? (((d - 5) * d + 8) * d - 4) * a
                    : 0,
            16 * f32_epsilon * (1 + std::abs(a))};
}

std::optional<int64_t> element_for(const GridSample &op, int64_t index, int64_t extent) {
    if (op.padding_mode == GridSample::zeros) {
        return index >= 0 && index < extent ? std::optional(index) : std::nullopt;
    }
    if (op.padding_mode == GridSample::border || extent == 1) {
        return std::clamp<int64_t>(index, 0, extent - 1);
    }
    const int64_t span = op.align_corners ? extent - 1 : extent;
    const int64_t flips = floor_div(index, span);
    const int64_t rest = index - flips * span;
    return flips % 2 == 0 ? rest : extent - 1 - rest;
}

// There are none if the coordinate names no place.
std::vector<WeightedElement> grid_taps(const GridSample &op, double normalised, int64_t extent) {
    const double half = single(static_cast<double>(op.align_corners ? extent - 1 : extent)) / 2;
    const double given = single(single(single(normalised + 1) * half) - (op.align_corners ? 0 : 0.5));
    if (std::isnan(given) ||
        (op.padding_mode == GridSample::reflection && std::abs(given) > farthest_coordinate)) {
        return {};
    }
    const double at = std::clamp(given, -farthest_coordinate, farthest_coordinate);
    const double past = single(at - std::floor(at));
    const auto element = [&](int64_t offset) {
        return element_for(op, std::llround(std::floor(at)) + offset, extent);
    };
    if (op.mode == GridSample::linear) {
        return {{element(0), Estimate::rounded(1 - past)}, {element(1), {past}}};
    }
    if (op.mode == GridSample::nearest) {
        const bool looks_at_reflections = op.padding_mode == GridSample::reflection && !op.rounds_first;
        const bool wins_tie =
            looks_at_reflections ? element(1).value_or(0) % 2 == 0 : std::nearbyint(at) > at;
        return {{element(past > 0.5 || (past == 0.5 && wins_tie) ? 1 : 0), {1}}};
    }
    std::vector<WeightedElement> taps;
    for (int offset = -1; offset <= 2; ++offset) {
        taps.push_back({element(offset), cubic_at(offset - past, -0.75)});
    }
    return taps;
}

Estimate grid_sample_at(const GridSample &op, const Operands &operands, std::span<const int64_t> index) {
    const auto axes = std::ssize(op.size);
    int64_t position = index[0];
    for (int64_t axis = 0; axis < axes; ++axis) {
        position = position * op.size[axis] + index[axis + 2];
    }
    std::vector<WeightedElement> taps = {{index[0] * op.input[1] + index[1], {1}}};
    for (int64_t axis = 0; axis < axes; ++axis) {
        const int64_t extent = op.input[axis + 2];
        std::vector<WeightedElement> longer;
        for (const auto &[inner, b] :
             grid_taps(op, operands.others[0].values[(position + 1) * axes - 1 - axis], extent)) {
            for (const auto &[outer, a] : taps) {
                const double size = (std::abs(a.value) + a.error) * (std::abs(b.value) + b.error);
                const double error =
                    size - std::abs(a.value * b.value) + (size > 0 ? size * f32_epsilon + FLT_TRUE_MIN : 0);
                longer.push_back({outer && inner
                                      ? std::optional(outer.value_or(0) * extent + inner.value_or(0))
                                      : std::nullopt,
                                  {a.value * b.value, error}});
            }
        }
        taps = std::move(longer);
    }
    SumOfProducts sum;
    for (const auto &[element, weight] : taps) {
        const double value = element ? operands.source.values[*element] : 0;
        if (op.mode == GridSample::nearest) {
            return {value};
        }
        sum.add(value, weight);
    }
    return taps.empty() ? Estimate{NAN} : sum.total();
}

std::vector<WeightedElement> filter_taps(const Resample &op, int64_t position) {
    const int64_t extent = op.input[op.axis];
    const AxisMap map = {MapKind::linear, op.extent, op.scale, 0, op.divisor};
    const double at = std::clamp(rounded_coordinate(map, {op.rule}, extent, position), -farthest_coordinate,
                                 farthest_coordinate);
    const double past = single(at - std::floor(at));
    const double scale =
        single(single(static_cast<double>(op.scale)) / single(static_cast<double>(op.divisor)));
    const double width = op.antialias ? std::max(op.multiplies() ? scale : single(1 / scale), 1.0) : 1;
    const double reach = width * op.radius();

    std::vector<WeightedElement> taps;
    SumOfProducts sum;
    const double first = std::floor(single(past - reach)) + 1;
    for (int64_t tap = 0, count = typical(op).extents().taps; tap < count; ++tap) {
        const double offset = first + static_cast<double>(tap);
        const int64_t index = std::llround(std::floor(at) + offset);
        if (single(offset - past) <= reach && (!op.exclude_outside || (index >= 0 && index < extent))) {
            const double distance = (offset - past) / width;
            taps.push_back({std::clamp<int64_t>(index, 0, extent - 1),
                            op.filter == Resample::cubic
                                ? cubic_at(distance, op.coefficient)
                                : Estimate{std::max(1 - std::abs(distance), 0.0), 4 * f32_epsilon}});
            sum.add(1, taps.back().weight);
        }
    }
    const Estimate total = sum.total();
    const double least = std::abs(total.value) - total.error;
    for (auto &[index, weight] : taps) {
        weight.value /= total.value == 0 ? 1 : total.value;
        const double size = std::abs(weight.value);
        weight.error =
            least > 0 ? (weight.error + size * total.error) / least + size * f32_epsilon : HUGE_VAL;
    }
    return taps;
}

}  // namespace

ReferenceShapes shapes_of(const GridSample &op) {
    Shape result = {op.input[0], op.input[1]};
    result.insert(result.end(), op.size.begin(), op.size.end());
    return {op.input, {}, result};
}

ReferenceShapes shapes_of(const Resample &op) {
    Shape result = op.input;
    result[op.axis] = op.extent;
    return {op.input, {}, result};
}

Estimator estimator(const GridSample &op, const Operands &operands, int /*output*/) {
    return [op, &operands](std::span<const int64_t> index) { return grid_sample_at(op, operands, index); };
}

Estimator estimator(const Resample &op, const Operands &operands, int /*output*/) {
    std::vector<std::vector<WeightedElement>> table;
    table.reserve(op.extent);
    for (int64_t position = 0; position < op.extent; ++position) {
        table.push_back(filter_taps(op, position));
    }
    return [op, &operands, table = std::move(table)](std::span<const int64_t> index) {
        SumOfProducts sum;
        for (const auto &[element, weight] : table[index[op.axis]]) {
            int64_t flat = 0;
            for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
                flat = flat * op.input[axis] + (axis == op.axis ? element.value_or(0) : index[axis]);
            }
            sum.add(operands.source.values[flat], weight);
        }
        return sum.total();
    };
}

void draw(GridSample &op, Dice &dice, const DrawLimits &limits) {
    op.input.resize(dice.between(3, 5));
    op.size.resize(op.input.size() - 2);
    for (Shape *extents : {&op.input, &op.size}) {
        std::ranges::generate(*extents, [&] { return dice.size(2 * limits.extent); });
    }
    op.mode = dice.up_to(GridSample::cubic);
    op.padding_mode = dice.up_to(GridSample::reflection);
    op.align_corners = dice.one_in(2);
    op.rounds_first =
        op.mode == GridSample::nearest && op.padding_mode == GridSample::reflection && dice.one_in(2);
}

void draw(Resample &op, Dice &dice, const DrawLimits &limits) {
    op.input.resize(dice.between(1, 5));
    std::ranges::generate(op.input, [&] { return dice.size(4 * limits.extent); });
    op.axis = dice.between(0, std::ssize(op.input) - 1);
    op.rule = dice.up_to(RoundedCoordinate::half_pixel_product);
    op.extent = dice.size(4 * limits.extent);
    op.scale = op.extent + (dice.one_in(3) ? dice.between(-2, 2) : 0);
    op.divisor = op.input[op.axis];
    if (op.multiplies()) {
        std::swap(op.scale, op.divisor);
    }
    op.filter = dice.up_to(Resample::cubic);
    if (op.filter == Resample::cubic) {
        op.coefficient = static_cast<float>(dice.between(-4, 0)) / 4;
    }
    op.antialias = dice.one_in(2);
    op.exclude_outside = dice.one_in(2);
}

}  // namespace tilewright
