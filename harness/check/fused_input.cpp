#include "harness/check/fused_input.h"

#include <cmath>
#include <utility>

#include "harness/check/ops/ops.h"

namespace tilewright {

FusedInput::FusedInput(const Convolution &fused, const Operands &given) : problem(fused), operands(given) {
    // An elementwise problem does the same work, and has a reference.
    Elementwise elementwise;
    elementwise.input = fused.input;
    elementwise.chain = std::exchange(problem.fusion.input_chain, {});
    elementwise.map.resize(fused.input.size());
    for (size_t axis = 2; axis < fused.input.size(); ++axis) {
        const int64_t factor = fused.fusion.upsampling_along(axis - 2);
        elementwise.map[axis] = {MapKind::nearest, problem.input[axis] *= factor, 1, 0, factor};
    }
    problem.fusion.upsampling.clear();
    operands.others.resize(elementwise.chain.operands.size());
    const Operands own = operands;
    const Estimator estimate = estimator(elementwise, own, 0);

    operands.others = given.others;
    errors = operands.source = {problem.input, std::vector<float>(product_from(problem.input, 0))};
    std::vector<int64_t> index(problem.input.size());
    for (size_t flat = 0; flat < errors.values.size(); ++flat, advance(index, problem.input)) {
        // Rounding keeps order, so the kernel's element lies between the roundings of the estimate's ends.
        const auto [value, error, whole] = estimate(index);
        const auto stored = [&](double number) {
            return stored_value(stored_value(number, DataType::f32), fused.dtype);
        };
        const double nearest = stored(value);
        const double low = stored(value - error);
        const double high = stored(value + error);
        const bool is_certain = low == high || (std::isnan(value) && std::isfinite(error));
        const bool is_bounded = std::isfinite(low) && std::isfinite(high);
        operands.source.values[flat] = static_cast<float>(is_certain || is_bounded ? nearest : 0);
        errors.values[flat] = is_certain   ? 0
                              : is_bounded ? static_cast<float>(std::max(high - nearest, nearest - low))
                                           : INFINITY;
    }
}

}  // namespace tilewright
