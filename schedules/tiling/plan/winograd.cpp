#include "schedules/tiling/plan/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {
namespace {

// Returns all the points but the last, which is infinity. Opposite points share their sums, so they come in
// pairs. These pairs are exact in f32, and are near the ones that amplify rounding least.
std::vector<double> finite_points(int64_t points) {
    switch (points) {
    case 3: return {0, 1};
    case 4: return {0, 1, -1};
    case 5: return {0, 0.75, -0.75, 2};
    case 6: return {0, 0.625, -0.625, 1.5, -1.5};
    case 7: return {0, 0.5, -0.5, 1.25, -1.25, 3};
    default: return {0, 0.5, -0.5, 1, -1, 2, -2};
    }
}

// Returns `size` coefficients of the polynomial with these roots, lowest power first.
std::vector<double> polynomial(const std::vector<double> &roots, size_t size) {
    std::vector<double> coefficients(size);
    coefficients[0] = 1;
    for (const double root : roots) {
        for (size_t power = size; power-- > 0;) {
            coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - root * coefficients[power];
        }
    }
    return coefficients;
}

double squared_norm(const std::vector<double> &row) {
    return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
}

// Returns how much larger the terms of the worst output are than in a direct sum. Its rounding errors grow by
// as much.
double amplification(const ProductAxis &axis, bool is_adjoint) {
    if (!axis.is_transformed()) {
        return 1;
    }
    const WinogradMatrices matrices = winograd_matrices(axis, is_adjoint);
    double worst = 0;
    for (const std::vector<double> &output : matrices.result) {
        double variance = 0;
        for (size_t point = 0; point < output.size(); ++point) {
            variance += output[point] * output[point] * squared_norm(matrices.source[point]) *
                        squared_norm(matrices.weight[point]);
        }
        worst = std::max(worst, variance);
    }
    return std::sqrt(worst / static_cast<double>(matrices.weight.front().size()));
}

// Returns the same for the worst data, whose elements lie from `least` to 1, and the worst filter of norm 1,
// which is all at one tap. The variance is convex in the data, so it is greatest at a corner of that range.
double worst_amplification(const ProductAxis &axis, bool is_adjoint, double least) {
    if (!axis.is_transformed()) {
        return 1;
    }
    const auto [source, weight, result] = winograd_matrices(axis, is_adjoint);
    const size_t points = source.size();
    double worst = 0;
    for (unsigned corner = 0; corner < 1U << points; ++corner) {
        std::array<double, most_winograd_points> values{};
        for (size_t point = 0; point < points; ++point) {
            for (size_t element = 0; element < points; ++element) {
                values[point] += source[point][element] * ((corner >> element & 1) != 0 ? 1 : least);
            }
        }
        for (const std::vector<double> &output : result) {
            for (size_t tap = 0; tap < weight.front().size(); ++tap) {
                double variance = 0;
                for (size_t point = 0; point < points; ++point) {
                    const double term = output[point] * values[point] * weight[point][tap];
                    variance += term * term;
                }
                worst = std::max(worst, variance);
            }
        }
    }
    return std::sqrt(worst);
}

double worst_amplification(const Contraction &product, double least) {
    double whole = 1;
    for (const ProductAxis *axis : {&product.depth, &product.height, &product.width}) {
        whole *= worst_amplification(*axis, product.sums_positions, least);
    }
    return whole;
}

// The transforms' own errors count as this many more roundings of a sum.
constexpr double transform_roundings = 12;

// Returns how many terms are added up in a row at each point.
double terms_at_a_point(const Contraction &product) {
    const int64_t terms = product.sums_positions
                              ? Size(2 * longest_transformed_sum)
                              : product.source_channels * product.live_depth_taps() * product.window_taps();
    return static_cast<double>(terms);
}

// Returns the standard deviation of such a sum's error, relative to the L2 norm of its terms, when their
// signs are mixed.
double deviation_at_a_point(const Contraction &product) {
    constexpr double deviation_of_one_rounding = 2.6e-8;
    return deviation_of_one_rounding * std::sqrt(terms_at_a_point(product) / 2 + transform_roundings);
}

Matrix transposed(const Matrix &matrix) {
    Matrix columns(matrix.front().size());
    for (const std::vector<double> &row : matrix) {
        for (size_t j = 0; j < row.size(); ++j) {
            columns[j].push_back(row[j]);
        }
    }
    return columns;
}

// The adjoint of a correlation yields every one of its inputs' gradients, those in the padding too, from the
// same number of points. It takes the window and the flipped weights that the plain transform would.
WinogradMatrices absorbing_padding(WinogradMatrices forward, const ProductAxis &axis) {
    const int64_t points = axis.points();
    const int64_t first_in_window = axis.kernel - 1 - axis.padding;
    Matrix source = transposed(forward.result);
    for (std::vector<double> &row : source) {
        row.insert(row.begin(), first_in_window, 0);
        row.resize(points);
    }
    for (std::vector<double> &row : forward.weight) {
        std::ranges::reverse(row);
    }

    const Size padding_end = axis.source_extent + first_in_window - axis.outputs;
    Matrix result(axis.outputs, std::vector<double>(points));
    for (const Term &term :
         pad_gradient_axis(axis.outputs, {axis.padding, padding_end}, axis.absorbed_mode).terms()) {
        for (int64_t output = term.begin; output < term.end; ++output) {
            for (int64_t point = 0; point < points; ++point) {
                const auto copies =
                    forward.source[point].begin() + int64_t{term.origin + term.slope * output};
                result[output][point] += std::accumulate(copies, copies + int64_t{term.repeat}, 0.0);
            }
        }
    }
    return {source, forward.weight, result};
}

// These are the least whole numbers, which keep the transformed values the smallest.
std::vector<double> whole_points(int64_t points) {
    std::vector<double> all = {0, 1, -1, 2, -2, 3, -3};
    all.resize(points - 1);
    return all;
}

// Interpolation divides the product at each point by this.
double divisor_at(double point, const std::vector<double> &points) {
    double divisor = 1;
    for (const double other : points) {
        divisor *= other == point ? 1 : point - other;
    }
    return divisor;
}

// These matrices still lack that division.
WinogradMatrices undivided_matrices(const std::vector<double> &points, int64_t outputs, int64_t taps) {
    const size_t count = points.size() + 1;
    WinogradMatrices matrices{
        {}, Matrix(count, std::vector<double>(taps)), Matrix(outputs, std::vector<double>(count))};
    for (size_t p = 0; p < points.size(); ++p) {
        std::vector<double> others = points;
        std::erase(others, points[p]);
        matrices.source.push_back(polynomial(others, count));
        for (int64_t tap = 0; tap < taps; ++tap) {
            matrices.weight[p][tap] = std::pow(points[p], tap);
        }
        for (int64_t output = 0; output < outputs; ++output) {
            matrices.result[output][p] = std::pow(points[p], output);
        }
    }
    matrices.source.push_back(polynomial(points, count));
    matrices.weight.back().back() = 1;
    matrices.result.back().back() = 1;
    return matrices;
}

}  // namespace

WinogradMatrices winograd_matrices(int64_t outputs, int64_t taps) {
    const std::vector<double> points = finite_points(outputs + taps - 1);
    WinogradMatrices matrices = undivided_matrices(points, outputs, taps);
    for (size_t p = 0; p < points.size(); ++p) {
        for (double &coefficient : matrices.weight[p]) {
            coefficient /= divisor_at(points[p], points);
        }
    }
    return matrices;
}

// The division moves to the result's transform, which is scaled until it is whole again.
WinogradMatrices whole_winograd_matrices(int64_t outputs, int64_t taps) {
    const std::vector<double> points = whole_points(outputs + taps - 1);
    const auto scale = static_cast<double>(whole_winograd_scale(outputs + taps - 1));
    WinogradMatrices matrices = undivided_matrices(points, outputs, taps);
    for (std::vector<double> &row : matrices.result) {
        for (size_t p = 0; p < row.size(); ++p) {
            row[p] *= p < points.size() ? scale / divisor_at(points[p], points) : scale;
        }
    }
    return matrices;
}

int64_t whole_winograd_scale(int64_t points) {
    const std::vector<double> all = whole_points(points);
    int64_t scale = 1;
    for (const double point : all) {
        scale = std::lcm(scale, static_cast<int64_t>(divisor_at(point, all)));
    }
    return scale;
}

WinogradMatrices winograd_matrices(const ProductAxis &axis, bool is_adjoint) {
    WinogradMatrices matrices = winograd_matrices(axis.outputs, axis.kernel_taps);
    if (axis.absorbed_mode != PadMode::constant) {
        return absorbing_padding(matrices, axis);
    }
    return is_adjoint
               ? WinogradMatrices{matrices.source, transposed(matrices.result), transposed(matrices.weight)}
               : matrices;
}

std::vector<int> windows_as_bits(const ProductAxis &axis) {
    const WinogradMatrices matrices = winograd_matrices(axis, false);
    std::vector<int> windows;
    for (const std::vector<double> &output : matrices.result) {
        int &window = windows.emplace_back();
        for (size_t element = 0; element < matrices.source.front().size(); ++element) {
            for (size_t tap = 0; tap < matrices.weight.front().size(); ++tap) {
                // But for rounding, this counts how often the output multiplies the element by the tap.
                double uses = 0;
                for (size_t point = 0; point < output.size(); ++point) {
                    uses += output[point] * matrices.source[point][element] * matrices.weight[point][tap];
                }
                window |= (std::lround(uses) != 0 ? 1 : 0) << element;
            }
        }
    }
    return windows;
}

bool can_transform(const ProductAxis &axis, int64_t outputs) {
    return outputs > 1 && axis.taps > axis.position_step && (axis.position_step == 1 || axis.tap_step == 1) &&
           transformed(axis, outputs).points() <= most_winograd_points;
}

bool is_accurate_enough(const Contraction &product) {
    // The worst element of a large tensor lies this many deviations out, since the errors have a heavy tail.
    constexpr double deviations = 9;
    double error = deviations * deviation_at_a_point(product);
    for (const ProductAxis *axis : {&product.depth, &product.height, &product.width}) {
        error *= amplification(*axis, product.sums_positions);
    }
    return error <= fast_math_error;
}

// Each of the two bounds of docs/numerics.md sets a limit.
double most_tile_ratio(const Contraction &product) {
    // With mixed signs, the bound is a share of the filter's L2 norm. The margin is narrower than above,
    // because it comes on top of the worst data and the worst filter at once. Ordinary ones err less by
    // about 1.5 times each, along each transformed axis.
    constexpr double l2_share = 0x1p-8;
    constexpr double deviations = 4.5;
    const double mixed_error = deviations * deviation_at_a_point(product) * worst_amplification(product, -1);

    // With one sign, it is a share of the L1 norm, which for a window grows with K past a point. Equal terms
    // all round the same way, and each loses at most 2^-24 of a partial sum, which on average is half of the
    // whole.
    constexpr double l1_share = 0x1p-7;
    constexpr double most_terms_at_l1_share = 8192;
    const int64_t k = product.sums_positions ? Size(0)
                                             : product.source_channels * product.depth.kernel *
                                                   product.height.kernel * product.width.kernel;
    const double growth = std::max(1.0, static_cast<double>(k) / most_terms_at_l1_share);
    const double one_signed_error =
        0x1p-24 * (terms_at_a_point(product) + transform_roundings) / 2 * worst_amplification(product, 0);

    const double ratio = std::min(l2_share / mixed_error, growth * l1_share / one_signed_error);

    // A weight gradient's guard compares sums over all positions, which real data keeps well within this.
    constexpr double widest_for_sums = 16;
    return product.sums_positions ? std::min(ratio, widest_for_sums) : ratio;
}

}  // namespace tilewright
