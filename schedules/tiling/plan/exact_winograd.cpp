#include "schedules/tiling/plan/exact_winograd.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "schedules/tiling/plan/winograd.h"
#include "support/integers.h"

namespace tilewright {
namespace {

// The sums of a row's positive coefficients, and of its negative ones' sizes.
struct Gain {
    double up = 0, down = 0;
};

// Gives that of each point's row, in the transform of a whole tile.
std::vector<Gain> gains_of(const Contraction &product, Matrix WinogradMatrices::*matrix) {
    std::vector<Gain> gains = {{.up = 1}};
    for (const ProductAxis *axis : {&product.depth, &product.height, &product.width}) {
        if (!axis->is_transformed()) {
            continue;
        }
        const WinogradMatrices matrices = whole_winograd_matrices(axis->outputs, axis->kernel_taps);
        std::vector<Gain> longer;
        for (const std::vector<double> &row : matrices.*matrix) {
            Gain own;
            for (const double coefficient : row) {
                (coefficient > 0 ? own.up : own.down) += std::abs(coefficient);
            }
            for (const auto &[up, down] : gains) {
                longer.push_back({up * own.up + down * own.down, up * own.down + down * own.up});
            }
        }
        gains = longer;
    }
    return gains;
}

// Whether a transform keeps within 16 bits all values from `least`, which is not positive, to `most`.
bool fits_16_bits(const std::vector<Gain> &gains, int64_t least, int64_t most) {
    const auto below = static_cast<double>(-least);
    const auto above = static_cast<double>(most);
    return std::ranges::all_of(gains, [&](const Gain &gain) {
        return std::max(gain.up * above + gain.down * below, gain.up * below + gain.down * above) <=
               INT16_MAX;
    });
}

int64_t greatest_load(const Convolution &problem) {
    const Contraction direct = make_contraction(problem);
    return saturating_product({problem.quantisation.largest_weight(), direct.source_channels,
                               direct.depth.kernel, direct.height.kernel, direct.width.kernel});
}

}  // namespace

WinogradScale::WinogradScale(const Contraction &product) {
    uint32_t odd_part = 1;
    for (const ProductAxis *axis : {&product.depth, &product.height, &product.width}) {
        const auto scale =
            static_cast<uint32_t>(axis->is_transformed() ? whole_winograd_scale(axis->points()) : 1);
        shift += std::countr_zero(scale);
        odd_part *= scale >> std::countr_zero(scale);
    }
    // Each of Newton's steps doubles the number of bits that are right.
    while (inverse_of_odd_part * odd_part != 1) {
        inverse_of_odd_part *= 2 - inverse_of_odd_part * odd_part;
    }
}

// Wherever the zero point lies, a source's distances above it and below it come to at most 255. So a sum of
// products is at most 255 times the load.
int64_t WinogradScale::most_load() const {
    return shift == 0 ? std::numeric_limits<int64_t>::max() : (INT32_MAX >> shift) / UINT8_MAX;
}

bool transforms_fit_16_bits(const Convolution &problem, const Contraction &product) {
    // A zero point that comes at run time does the most harm at an end of the range.
    const Quantisation &quantisation = problem.quantisation;
    const int64_t zero_point = quantisation.input_zero_point.value_or(least_of(problem.dtype));
    return fits_16_bits(gains_of(product, &WinogradMatrices::source), least_of(problem.dtype) - zero_point,
                        most_of(problem.dtype) - zero_point) &&
           fits_16_bits(gains_of(product, &WinogradMatrices::weight), quantisation.least_weight(),
                        quantisation.most_weight());
}

bool must_weigh_filters(const Convolution &problem, const ConvolutionPlan &plan) {
    return plan.algorithm == Algorithm::winograd && plan.arithmetic.is_exact() &&
           greatest_load(problem) > WinogradScale(make_contraction(problem, plan)).most_load();
}

// Half of such weights have each sign, and their mean size is a quarter of their range. That makes a load of
// 32 for each weight, and the heaviest of many filters has a little more.
bool is_likely_too_heavy(const Convolution &problem, const Contraction &product) {
    constexpr int64_t load_per_weight = 36;
    const int64_t weights = greatest_load(problem) / problem.quantisation.largest_weight();
    return load_per_weight * weights > WinogradScale(product).most_load();
}

}  // namespace tilewright
