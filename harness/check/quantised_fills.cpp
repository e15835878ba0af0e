#include "harness/check/quantised_fills.h"

#include <algorithm>
#include <cmath>

#include "harness/check/reference_axes.h"
#include "harness/check/storage.h"
#include "harness/check/windows.h"

namespace tilewright {
namespace {

float end_farthest_from(float zero_point, DataType type) {
    const auto least = static_cast<float>(least_of(type));
    const auto most = static_cast<float>(most_of(type));
    return most - zero_point > zero_point - least ? most : least;
}

}  // namespace

float QuantisedFiller::any_of(DataType type) {
    return static_cast<float>(dice_.between(least_of(type), most_of(type)));
}

float QuantisedFiller::end_of(DataType type) {
    return static_cast<float>(dice_.one_in(2) ? least_of(type) : most_of(type));
}

template <typename Draw>
float QuantisedFiller::input_zero_point(Draw draw) {
    const std::optional<int64_t> stated = problem_.quantisation.input_zero_point;
    return stated ? static_cast<float>(*stated)
                  : operands_.others.front().values.front() = (this->*draw)(problem_.dtype);
}

template <typename Draw>
std::vector<float> QuantisedFiller::weight_zero_points(Draw draw) {
    const std::optional<int64_t> stated = problem_.quantisation.weight_zero_point;
    std::vector<float> all(Filters(problem_).count(), static_cast<float>(stated.value_or(0)));
    if (!stated) {
        std::ranges::generate(all, [&] { return (this->*draw)(problem_.weight_type()); });
        operands_.weight_zero_point = {{std::ssize(all)}, all};
    }
    return all;
}

void QuantisedFiller::near_zero_points() {
    const auto near = [&](float zero_point) { return zero_point + static_cast<float>(dice_.between(-3, 3)); };
    const float zero_point = input_zero_point(&QuantisedFiller::any_of);
    std::ranges::generate(operands_.source.values, [&] { return near(zero_point); });
    const std::vector<float> zero_points = weight_zero_points(&QuantisedFiller::any_of);
    const Filters filters(problem_);
    for (int64_t filter = 0; filter < filters.count(); ++filter) {
        filters.for_each_weight(
            operands_.weight, filter,
            [&](float &weight, int64_t /*row*/, int64_t /*tap*/) { weight = near(zero_points[filter]); });
    }
}

void QuantisedFiller::whole_ranges() {
    constexpr int64_t largest_bias = 1 << 14;
    input_zero_point(&QuantisedFiller::any_of);
    weight_zero_points(&QuantisedFiller::any_of);
    std::ranges::generate(operands_.source.values, [&] { return any_of(problem_.dtype); });
    std::ranges::generate(operands_.weight.values, [&] { return any_of(problem_.weight_type()); });
    std::ranges::generate(operands_.bias.values,
                          [&] { return static_cast<float>(dice_.between(-largest_bias, largest_bias)); });

    const Filters filters(problem_);
    const auto scale =
        static_cast<float>(0x1p-8 / std::sqrt(static_cast<double>(filters.rows() * filters.taps())));
    const std::vector<Operand> others = other_operands(problem_);
    const auto first = std::ranges::find(others, DataType::f32, &Operand::type);
    if (first != others.end()) {
        std::vector<float> &values = operands_.others[first - others.begin()].values;
        std::ranges::transform(values, values.begin(), [&](float value) { return value * scale; });
    }
}

void QuantisedFiller::ends_of_ranges() {
    input_zero_point(&QuantisedFiller::end_of);
    weight_zero_points(&QuantisedFiller::end_of);
    std::ranges::generate(operands_.source.values, [&] { return end_of(problem_.dtype); });
    std::ranges::generate(operands_.weight.values, [&] { return end_of(problem_.weight_type()); });
    std::ranges::generate(operands_.bias.values,
                          [&] { return dice_.one_in(2) ? end_of(DataType::i32) : any_of(DataType::i32); });
}

void QuantisedFiller::equal_products(int divisor) {
    std::ranges::fill(operands_.source.values,
                      end_farthest_from(input_zero_point(&QuantisedFiller::end_of), problem_.dtype));
    const std::vector<float> zero_points = weight_zero_points(&QuantisedFiller::end_of);
    const Filters filters(problem_);
    for (int64_t filter = 0; filter < filters.count(); ++filter) {
        const float zero_point = zero_points[filter];
        const float end = filter == 0 ? end_farthest_from(zero_point, problem_.weight_type())
                                      : end_of(problem_.weight_type());
        filters.for_each_weight(
            operands_.weight, filter, [&](float &weight, int64_t /*row*/, int64_t /*tap*/) {
                weight = zero_point + std::trunc((end - zero_point) / static_cast<float>(divisor));
            });
    }
}

// Each channel has stripes of its own, which gives many tries at the worst pattern.
void QuantisedFiller::stripe(Tensor &tensor, DataType type) {
    const int64_t positions = product_from(tensor.shape, 2);
    std::vector<std::vector<bool>> flips(tensor.shape.size());
    std::vector<int64_t> index(tensor.shape.size());
    for (int64_t flat = 0; flat < std::ssize(tensor.values); ++flat, advance(index, tensor.shape)) {
        bool is_high = true;
        for (size_t axis = 2; axis < index.size(); ++axis) {
            if (flat % positions == 0) {
                flips[axis].resize(tensor.shape[axis]);
                std::generate(flips[axis].begin(), flips[axis].end(), [&] { return dice_.one_in(2); });
            }
            is_high = is_high != flips[axis][index[axis]];
        }
        tensor.values[flat] = static_cast<float>(is_high ? most_of(type) : least_of(type));
    }
}

void QuantisedFiller::stripes() {
    input_zero_point(&QuantisedFiller::end_of);
    weight_zero_points(&QuantisedFiller::end_of);
    stripe(operands_.source, problem_.dtype);
    stripe(operands_.weight, problem_.weight_type());
}

}  // namespace tilewright
