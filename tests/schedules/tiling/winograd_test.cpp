#include "schedules/tiling/plan/winograd.h"

#include <cmath>

#include <fmt/format.h>

#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/validator.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

// Output i takes tap k times input j exactly when j = i + k.
void expect_correlation(const WinogradMatrices &matrices, double scale, double tolerance) {
    const auto &[source, weight, result] = matrices;
    const size_t outputs = result.size();
    const size_t taps = weight.front().size();
    for (size_t at = 0; at < outputs * taps * source.size(); ++at) {
        const size_t i = at % outputs;
        const size_t k = at / outputs % taps;
        const size_t j = at / outputs / taps;
        double coefficient = 0;
        for (size_t p = 0; p < source.size(); ++p) {
            coefficient += result[i][p] * weight[p][k] * source[p][j];
        }
        ASSERT_NEAR(coefficient, j == i + k ? scale : 0, tolerance) << "F(" << outputs << ", " << taps << ")";
    }
}

TEST(Winograd, MatricesComputeTheCorrelation) {
    for (int64_t taps = 2; taps < most_winograd_points; ++taps) {
        for (int64_t outputs = 2; outputs + taps - 1 <= most_winograd_points; ++outputs) {
            expect_correlation(winograd_matrices(outputs, taps), 1, 1e-12);
            expect_correlation(whole_winograd_matrices(outputs, taps),
                               static_cast<double>(whole_winograd_scale(outputs + taps - 1)), 0);
        }
    }
}

TEST(Winograd, IsChosenOnlyWithFastMath) {
    for (ListEntry &entry : read_list(source_path("tests/kernels/winograd.txt"))) {
        const Plan fast = make_plan(entry.problem, avx2_machine());
        EXPECT_EQ(fast.algorithm_name(), "winograd") << entry.name;
        entry.problem.get<Convolution>().math = Math::strict;
        EXPECT_EQ(make_plan(entry.problem, avx2_machine()).algorithm_name(), "direct") << entry.name;
        EXPECT_TRUE(contains(refusal_of([&] { validate(entry.problem, fast); }), "math=strict"));
    }
}

TEST(Winograd, AnAxisThatOneTileSpansHasNoBorder) {
    const auto border = [](const std::string &keys, Patch transform) {
        ConvolutionPlan plan;
        plan.transform = transform;
        const std::string gradient = "conv_grad_input weight=8x8x3x3 padding_mode=replicate ";
        return int64_t{Border(convolution(gradient + keys), plan).positions()};
    };
    EXPECT_EQ(border("input=1x8x4x6 padding=1", {1, 2, 2}), 4 * 6 - 2 * 4);
    EXPECT_EQ(border("input=1x8x4x6 padding=1", {1, 4, 2}), 4 * 2);
    EXPECT_EQ(border("input=1x8x4x6 padding=1", {1, 4, 6}), 0);
    // The output's gradient is then longer than the tile's window.
    EXPECT_EQ(border("input=1x8x4x6 padding=2,0", {1, 4, 1}), 2 * 6);
}

TEST(Winograd, TheTestedKernelsAbsorbTheirPadding) {
    for (const ListEntry &entry : read_list(source_path("tests/kernels/winograd.txt"))) {
        const Border border(entry.problem.get<Convolution>(),
                            std::get<ConvolutionPlan>(make_plan(entry.problem, avx2_machine())));
        EXPECT_EQ(std::ranges::any_of(border.axes, &BorderAxis::is_absorbed),
                  entry.name.starts_with("absorbed"))
            << entry.name;
    }
}

// At a depth of 1 two of the three depth taps meet only padding, so the sums are shorter than at any other.
TEST(Winograd, ADynamicKernelKeepsTheBoundAtEverySize) {
    const auto layer = [](int channels, const char *depth) {
        return convolution(
            fmt::format("conv input=1x{0}x{1}x48x48 weight=8x{0}x3x3x3 padding=1", channels, depth));
    };
    ConvolutionPlan plan;
    plan.algorithm = Algorithm::winograd;
    plan.transform = {1, 6, 6};
    int channels = 8;
    while (is_accurate_enough(make_contraction(layer(channels, "9"), plan))) {
        channels *= 2;
    }
    EXPECT_TRUE(is_accurate_enough(make_contraction(layer(channels, "1"), plan)));
    EXPECT_TRUE(
        contains(refusal_of([&] { check_dynamic_plan(layer(channels, "?1"), plan); }), "typical sizes"));
}

TEST(Winograd, LongSumsAdmitOnlySmallTransforms) {
    const auto admits = [](const std::string &channels, int64_t outputs) {
        ConvolutionPlan plan;
        plan.transform = {outputs, outputs, outputs};
        return is_accurate_enough(make_contraction(
            convolution("conv input=1x" + channels + "x20x20x20 weight=8x" + channels + "x3x3x3"), plan));
    };
    EXPECT_TRUE(admits("32", 4));
    EXPECT_FALSE(admits("4096", 4));
    EXPECT_TRUE(admits("4096", 2));
    EXPECT_FALSE(admits("512", 6));
}

double tile_ratio(const std::string &problem, Patch transform) {
    ConvolutionPlan plan;
    plan.transform = transform;
    return most_tile_ratio(make_contraction(convolution(problem), plan));
}

// F(2, 3) gives its first output as (d0 - d2) g0 + (d1 + d2) (g0 + g1 + g2) / 2 + (d2 - d1) (g0 - g1 + g2)
// / 2. With g0 = 1 alone, those terms are at worst 2, 1 and 0 on data from -1 to 1, and 1, 1 and 0 from 0
// to 1.
TEST(Winograd, TheGuardsRatioFollowsFromTheMatrices) {
    EXPECT_NEAR(tile_ratio("conv input=1x8x20 weight=8x8x3", {1, 1, 2}),
                0x1p-8 / (4.5 * 2.6e-8 * std::sqrt(8.0 / 2 + 12) * std::sqrt(5)), 1e-6);
    EXPECT_NEAR(tile_ratio("conv input=1x2048x20 weight=8x2048x3", {1, 1, 2}),
                0x1p-7 / (0x1p-24 * (2048 + 12) / 2 * std::sqrt(2)), 1e-6);
}

TEST(Winograd, SmallTransformsAcceptWiderRangesWhateverTheOp) {
    const std::string layer = " input=1x32x24x24x24 weight=32x32x3x3x3 padding=1";
    double wider = INFINITY;
    for (const Patch &transform : {Patch{1, 2, 2}, {2, 2, 2}, {2, 4, 4}, {4, 4, 4}, {4, 6, 6}}) {
        const double ratio = tile_ratio("conv" + layer, transform);
        EXPECT_LT(ratio, wider);
        EXPECT_EQ(tile_ratio("conv_grad_input" + layer, transform), ratio);
        wider = ratio;
    }
}

TEST(Winograd, ThePlannerExpectsGradientsToRangeWidely) {
    const auto planned_ratio = [](const std::string &problem) {
        const auto plan = std::get<ConvolutionPlan>(make_plan(parse_problem(problem), avx2_machine()));
        EXPECT_EQ(plan.algorithm, Algorithm::winograd);
        return tile_ratio(problem, plan.transform);
    };
    const std::string layer = " input=1x32x48x48x48 weight=32x32x3x3x3 padding=1";
    EXPECT_GT(planned_ratio("conv_grad_input" + layer), 2 * planned_ratio("conv" + layer));
}

TEST(Winograd, AWeightGradientTakesNoTransformThatRealDataWouldOverstep) {
    const std::string layer = "conv_grad_weight input=1x64x48x48x48 weight=32x64x3x3x3 padding=1";
    const auto plan = std::get<WeightGradientPlan>(make_plan(parse_problem(layer), avx2_machine()));
    EXPECT_EQ(plan.algorithm, Algorithm::winograd);
    EXPECT_GE(tile_ratio(layer, plan.transform), 8);
    EXPECT_LT(tile_ratio(layer, {4, 6, 6}), 2);
    EXPECT_EQ(tile_ratio(layer, {2, 2, 2}), 16);
}

}  // namespace
}  // namespace tilewright
