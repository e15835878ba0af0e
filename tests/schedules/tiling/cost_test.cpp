// The cost profiles, and fitting one to timings that a known profile made up.
#include <cmath>

#include "schedules/tiling/cost/cost_terms.h"
#include "schedules/tiling/cost/fit.h"
#include "schedules/tiling/cost/profiles.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/io/machine_json.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

CpuMachine described(const std::string &fields) {
    return std::get<CpuMachine>(parse_machine(R"({"kind": "cpu", )" + fields + "}", avx2_machine()));
}

// The planner's candidates for one layer, each taking exactly as long as `truth` estimates at some clock
// rate.
TimedLayer simulated(const std::string &text, const CpuMachine &truth, double cycles_per_second) {
    const Problem problem = parse_problem(text);
    TimedLayer layer;
    for (const auto &[plan, cycles] : cpu_candidates(problem, avx2_machine(), 1)) {
        layer.emplace_back(problem, plan, TimedPlan(problem, plan).estimate(truth) / cycles_per_second);
    }
    return layer;
}

TEST(CostProfile, FollowsTheKindOfCore) {
    const auto name = [](const std::string &fields) { return built_in_profile(described(fields)).name; };
    EXPECT_EQ(name(R"("vector_bytes": 32)"), "avx2");
    EXPECT_EQ(name(R"("vector_bytes": 64, "l3_bytes_per_cycle": 12)"), "intel-avx512");
    EXPECT_EQ(name(R"("vector_bytes": 64)"), "amd-avx512");
    EXPECT_EQ(name(R"("vector_bytes": 16, "vector_registers": 32)"), "neon");
    EXPECT_EQ(name(R"("vector_bytes": 16, "vector_registers": 15)"), "sse2");
}

TEST(CostProfile, InAMachineFileOverridesTheBuiltInOneAndSteersThePlanner) {
    const CpuMachine wide = described(R"("costs": {"tile_entry_cycles": 3.5}, "vector_bytes": 64)");
    CostProfile expected = built_in_profile(wide).costs;
    expected.tile_entry_cycles = 3.5;
    EXPECT_TRUE(costs_of(wide) == expected);
    EXPECT_TRUE(std::get<CpuMachine>(parse_machine(to_json(Machine(wide)).dump(), avx2_machine())).costs ==
                expected);

    const Problem problem = parse_problem("conv input=1x64x28x28 weight=64x64x3x3");
    EXPECT_TRUE(make_plan(problem, avx2_machine()).is_winograd());
    EXPECT_FALSE(
        make_plan(problem, described(R"("costs": {"transformed_vector_cycles": 500})")).is_winograd());
}

TEST(CostProfile, RefusalsNameTheNumber) {
    const auto refusal = [](const std::string &costs) {
        return refusal_of([&] { described(R"("costs": )" + costs); });
    };
    EXPECT_TRUE(contains(refusal("3"), "costs=3: must be an object"));
    EXPECT_TRUE(contains(refusal(R"({"tile_entry_cycle": 1})"), "did you mean 'tile_entry_cycles'?"));
    EXPECT_TRUE(contains(refusal(R"({"multiplies_per_cycle": 0})"),
                         "costs.multiplies_per_cycle=0: must be a number"));
    EXPECT_TRUE(contains(refusal(R"({"tap_row_cycles": "2"})"), "costs.tap_row_cycles"));
}

TEST(CostProfile, AtEitherEndOfItsRangeStillGivesAPlan) {
    for (const bool is_least : {true, false}) {
        CpuMachine machine = avx2_machine();
        CostProfile &costs = machine.costs.emplace();
        for (const CostField &field : cost_fields()) {
            costs.*field.member = is_least ? field.least() : CostField::most;
        }
        for (const std::string op : {"conv", "conv_grad_weight"}) {
            const auto candidates =
                cpu_candidates(parse_problem(op + " input=1x16x12x12 weight=16x16x3x3"), machine);
            ASSERT_FALSE(candidates.empty());
            EXPECT_TRUE(std::isfinite(candidates.front().cycles));
        }
    }
}

// The outer taps meet the source at positions 12 to 32, and 0 to 20.
TEST(Cost, CountsTheTilesInWhichATapMeetsTheSource) {
    const ProductAxis width =
        make_contraction(convolution("conv input=1x8x33 weight=8x8x3 padding=12 dilation=12")).width;
    EXPECT_DOUBLE_EQ(share_inside(width, 1), (21 + 33 + 21) / 99.0);
    EXPECT_DOUBLE_EQ(share_inside(width, 5), (5 + 7 + 5) / 21.0);
    EXPECT_DOUBLE_EQ(share_inside(width, 11), (2 + 3 + 2) / 9.0);
}

TEST(CostFit, JudgesARankingByItsOrderAndItsFirstChoice) {
    const Problem problem = parse_problem("conv input=1x32x20x20 weight=32x32x3x3");
    const std::vector<PricedPlan> candidates = cpu_candidates(problem, avx2_machine());
    const auto judged = [&](double first, double middle, double last) {
        return judge_ranking({{problem, candidates.front().plan, first},
                              {problem, candidates[candidates.size() / 2].plan, middle},
                              {problem, candidates.back().plan, last}},
                             avx2_machine());
    };
    EXPECT_DOUBLE_EQ(judged(1, 5, 6).correlation, 1);
    EXPECT_DOUBLE_EQ(judged(1, 5, 6).regret, 1);
    EXPECT_DOUBLE_EQ(judged(3, 2, 4).correlation, 0.5);
    EXPECT_DOUBLE_EQ(judged(3, 2, 4).regret, 1.5);
    EXPECT_DOUBLE_EQ(judged(4, 2, 1).correlation, -1);
    EXPECT_DOUBLE_EQ(judged(2, 2, 2).correlation, 0);
}

TEST(CostFit, LearnsAMachineWhoseTransformsAreSlow) {
    const CpuMachine truth = described(R"("costs": {"transformed_vector_cycles": 30})");
    // The clock differs from layer to layer, which must not matter.
    const std::vector<TimedLayer> layers = {
        simulated("conv input=1x32x20x20 weight=32x32x3x3 layout=channels_last", truth, 1e9),
        simulated("conv input=1x16x40x40 weight=64x16x3x3", truth, 3e9),
        simulated("conv_grad_weight input=2x48x16x16 weight=32x48x3x3 layout=channels_last", truth, 2e9)};
    CpuMachine fitted = avx2_machine();
    fitted.costs = fit_profile(layers, fitted);

    const TimedLayer unseen =
        simulated("conv input=1x24x30x30 weight=48x24x3x3 layout=channels_last", truth, 1e9);
    EXPECT_GT(judge_ranking(unseen, avx2_machine()).regret, 1.2);
    EXPECT_LT(judge_ranking(unseen, fitted).regret, 1.02);
    EXPECT_GT(judge_ranking(unseen, fitted).correlation, 0.95);
    EXPECT_NEAR(costs_of(fitted).dot_latency_cycles, CostProfile{}.dot_latency_cycles,
                1e-6);  // No plan used it.
}

}  // namespace
}  // namespace tilewright
