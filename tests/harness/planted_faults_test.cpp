// The checker against kernels in plain C++ that keep every promise but one. Each fault must be caught, and by
// the fill that aims at it.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "harness/check/check.h"
#include "schedules/tiling/plan/winograd.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

enum class Fault {
    none,
    nan_is_not_seen,
    zero_windows_are_transformed,
    any_ratio_is_transformed,
    the_ratio_is_too_wide,
    huge_tiles_are_transformed,
    tiny_windows_are_transformed,
    tiny_filters_are_transformed,
    whole_filters_are_transformed,
    only_the_first_filter_is_tested,
    masked_taps_are_transformed,
    infinite_weights_are_transformed,
    sums_start_from_the_bias,
    the_batch_is_guarded_as_one,
    one_thread_takes_direct_sums,
};

// A 1-D convolution by F(6, 3), with a guard that sends outputs to direct sums.
class GuardedWinograd {
public:
    explicit GuardedWinograd(Fault fault) : fault_(fault) {
        ConvolutionPlan plan;
        plan.transform = {1, 1, tile};
        tile_ratio_ = most_tile_ratio(make_contraction(problem_.get<Convolution>(), plan));
    }

    std::string failure(Tolerance tolerance = Tolerance::transform) {
        transforms_ = tolerance == Tolerance::transform;
        KernelFunctions functions;
        functions.packed_size = [] { return 64; };
        functions.pack = [this](const KernelWeights &given, void *, const tw_context *) {
            std::memcpy(weights_.data(), given.weight, sizeof weights_);
            std::memcpy(bias_.data(), given.bias, sizeof bias_);
            return TW_OK;
        };
        functions.compute = [this](const KernelArguments &arguments, const tw_context *context) {
            compute(static_cast<const float *>(arguments.source), static_cast<float *>(arguments.result),
                    context != nullptr);
            return TW_OK;
        };
        return check_kernel(problem_, functions, {tolerance, tile_ratio_}).failure;
    }

private:
    static constexpr int images = 2, channels = 12, filters = 2, taps = 3, outputs = 180;
    static constexpr int width = outputs + taps - 1, tile = 6, points = tile + taps - 1;
    using Filter = std::array<std::array<float, taps>, channels>;

    bool lacks(Fault fault) const { return fault_ != fault; }

    bool needs_direct_sums(const Filter &filter) const {
        bool is_whole = true;
        bool is_finite = true;
        std::array<float, taps> largest{};
        for (const auto &row : filter) {
            for (int tap = 0; tap < taps; ++tap) {
                is_whole = is_whole && row[tap] == std::trunc(row[tap]);
                is_finite = is_finite && std::isfinite(row[tap]);
                largest[tap] = std::max(largest[tap], std::abs(row[tap]));
            }
        }
        const auto [least, most] = std::ranges::minmax(largest);
        const bool is_tested = lacks(Fault::only_the_first_filter_is_tested) || &filter == weights_.data();
        return most > 0 && ((is_whole && is_tested && lacks(Fault::whole_filters_are_transformed)) ||
                            (least == 0 && lacks(Fault::masked_taps_are_transformed)) ||
                            (!is_finite && lacks(Fault::infinite_weights_are_transformed)) ||
                            (most < 0x1p-40F && lacks(Fault::tiny_filters_are_transformed)));
    }

    float largest_in(const float *first, int columns) const {
        float largest = 0;
        for (int i = 0; i < channels * columns; ++i) {
            const float value = first[i / columns * width + i % columns];
            largest = std::isnan(value) && lacks(Fault::nan_is_not_seen) ? INFINITY
                                                                         : std::max(largest, std::abs(value));
        }
        return largest;
    }

    bool is_unsafe(float in_window, float in_tile) const {
        if (std::isinf(in_tile) || (in_tile > 0x1p90F && lacks(Fault::huge_tiles_are_transformed))) {
            return true;
        }
        if (in_window == 0) {
            return lacks(Fault::zero_windows_are_transformed);
        }
        const double ratio = lacks(Fault::the_ratio_is_too_wide) ? tile_ratio_ : 64 * tile_ratio_;
        return (in_tile / ratio > in_window && lacks(Fault::any_ratio_is_transformed)) ||
               (in_window < 0x1p-80F && lacks(Fault::tiny_windows_are_transformed));
    }

    float direct(const float *window, int filter) const {
        const bool is_bias_last = lacks(Fault::sums_start_from_the_bias);
        float sum = is_bias_last ? 0 : bias_[filter];
        for (int i = 0; i < channels * taps; ++i) {
            sum += window[i / taps * width + i % taps] * weights_[filter][i / taps][i % taps];
        }
        return is_bias_last ? sum + bias_[filter] : sum;
    }

    static float dot(const std::vector<double> &coefficients, const float *values) {
        float sum = 0;
        for (size_t i = 0; i < coefficients.size(); ++i) {
            sum += static_cast<float>(coefficients[i]) * values[i];
        }
        return sum;
    }

    std::array<float, points> transformed_products(const float *first, int filter) const {
        std::array<float, points> sums{};
        for (int i = 0; i < points * channels; ++i) {
            sums[i % points] += dot(matrices_.source[i % points], first + i / points * width) *
                                dot(matrices_.weight[i % points], weights_[filter][i / points].data());
        }
        return sums;
    }

    void compute(const float *source, float *result, bool is_on_one_thread) const {
        const auto is_nan = [](float value) { return std::isnan(value); };
        const bool is_all_direct =
            !transforms_ ||
            std::ranges::any_of(weights_, [&](const Filter &filter) { return needs_direct_sums(filter); }) ||
            (!lacks(Fault::one_thread_takes_direct_sums) && is_on_one_thread) ||
            (!lacks(Fault::the_batch_is_guarded_as_one) &&
             std::any_of(source, source + images * channels * width, is_nan));
        for (int line = 0; line < images * filters; ++line) {
            const int filter = line % filters;
            for (int x = 0; x < outputs; x += tile) {
                const float *first = source + line / filters * channels * width + x;
                const std::array<float, points> sums = transformed_products(first, filter);
                const float in_tile = largest_in(first, points);
                for (int i = 0; i < tile; ++i) {
                    result[line * outputs + x + i] =
                        is_all_direct || is_unsafe(largest_in(first + i, taps), in_tile)
                            ? direct(first + i, filter)
                            : dot(matrices_.result[i], sums.data()) + bias_[filter];
                }
            }
        }
    }

    Fault fault_;
    Problem problem_ = parse_problem("conv input=2x12x182 weight=2x12x3 bias=true");
    double tile_ratio_ = 0;
    bool transforms_ = true;
    WinogradMatrices matrices_ = winograd_matrices(tile, taps);
    std::array<Filter, filters> weights_{};
    std::array<float, filters> bias_{};
};

TEST(PlantedFaults, AGuardedTransformPasses) {
    EXPECT_EQ(GuardedWinograd(Fault::none).failure(), "");
}

TEST(PlantedFaults, EachHoleInAGuardIsFoundAndNamed) {
    using enum Fault;
    for (const auto &[fault, message] : std::initializer_list<std::pair<Fault, const char *>>{
             {nan_is_not_seen, "on NaN and Inf,"},
             {zero_windows_are_transformed, "on sparse data,"},
             {any_ratio_is_transformed, "on wide ranges,"},
             {the_ratio_is_too_wide, "steps,"},
             {huge_tiles_are_transformed, "on huge values,"},
             {tiny_windows_are_transformed, "on tiny values,"},
             {tiny_filters_are_transformed, "on tiny products,"},
             {whole_filters_are_transformed, "on small integers,"},
             {only_the_first_filter_is_tested, "on a filter of whole numbers,"},
             {masked_taps_are_transformed, "on a masked tap,"},
             {infinite_weights_are_transformed, "on an infinite weight,"},
             {sums_start_from_the_bias, "on a large bias,"},
             {the_batch_is_guarded_as_one, "filling image 0 with nan changes the bits of image 1"},
             {one_thread_takes_direct_sums, "one thread and all threads give different bits"},
         }) {
        EXPECT_TRUE(contains(GuardedWinograd(fault).failure(), message));
    }
}

TEST(PlantedFaults, DirectSumsMustAlsoAddTheBiasLast) {
    EXPECT_EQ(GuardedWinograd(Fault::none).failure(Tolerance::summation), "");
    EXPECT_TRUE(contains(GuardedWinograd(Fault::sums_start_from_the_bias).failure(Tolerance::summation),
                         "on a large bias,"));
}

// The weight gradient of one tap, whose two sums are each added up serially in the given type.
template <typename WeightSum, typename BiasSum>
std::string weight_gradient_failure() {
    constexpr int channels = 4;
    constexpr int positions = 5000;
    KernelFunctions functions;
    functions.compute = [](const KernelArguments &arguments, const tw_context *) {
        const auto *input = static_cast<const float *>(arguments.source);
        for (int channel = 0; channel < channels; ++channel) {
            const float *gradient = static_cast<const float *>(arguments.weights) + channel * positions;
            WeightSum weight = 0;
            BiasSum bias = 0;
            for (int x = 0; x < positions; ++x) {
                weight += WeightSum{input[x]} * gradient[x];
                bias += gradient[x];
            }
            static_cast<float *>(arguments.result)[channel] = static_cast<float>(weight);
            static_cast<float *>(arguments.second_result)[channel] = static_cast<float>(bias);
        }
        return TW_OK;
    };
    return check_kernel(parse_problem("conv_grad_weight input=1x1x5000 weight=4x1x1 bias=true"), functions,
                        direct_sums)
        .failure;
}

TEST(PlantedFaults, ASerialSumOverPositionsIsFound) {
    EXPECT_EQ((weight_gradient_failure<double, double>()), "");
    EXPECT_TRUE(contains(weight_gradient_failure<float, double>(), "on constants, "));
    EXPECT_TRUE(contains(weight_gradient_failure<double, float>(), "on constants, in the bias gradient"));
}

}  // namespace
}  // namespace tilewright
