#include "schedules/tiling/planner.h"

#include <fmt/format.h>

#include "harness/check/random_problem.h"
#include "problem/text.h"
#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cost/cost_terms.h"
#include "schedules/tiling/io/explain.h"
#include "schedules/tiling/io/machine_json.h"
#include "schedules/tiling/plan/gaps.h"
#include "schedules/tiling/plan/validator.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

CpuMachine avx512_machine() {
    return {"avx512", 1, 64, 32, 49152, 2097152};
}

Geometry planned(const std::string &text, const CpuMachine &machine = avx2_machine()) {
    const Problem problem = parse_problem(text);
    const auto plan = std::get<ConvolutionPlan>(make_plan(problem, machine));
    return {make_contraction(problem.get<Convolution>(), plan), plan};
}

class OnMachine : public testing::TestWithParam<size_t> {};

TEST_P(OnMachine, EveryPlanIsValid) {
    const CpuMachine machine = assorted_machines()[GetParam()];
    Dice random(GetParam());
    for (int i = 0; i < 150; ++i) {
        const Problem problem = random_problem(random, {.extent = 3000, .has_dynamic_sizes = true});
        for (const Schedule schedule :
             {Schedule::cpu, Schedule::plain, Schedule::ascend, Schedule::table, Schedule::plain_ascend}) {
            PlanOptions options;
            options.schedule = schedule;
            const std::string refusal =
                refusal_of([&] { validate(problem, make_plan(problem, machine, options)); });
            const bool does_not_apply =
                options.follows_chip() && (problem->is_dynamic() || contains(refusal, "Ascend rule"));
            ASSERT_TRUE(refusal == "accepted" || does_not_apply)
                << refusal << "\n"
                << to_text(problem) << " by " << name_of(schedule);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Planner, OnMachine, testing::Range<size_t>(0, assorted_machines().size()),
                         [](const auto &info) { return assorted_machines()[info.param].name; });

TEST(Planner, TilesFitTheRegistersAndScratchIsSmall) {
    Dice random(3);
    const CpuMachine machine = avx2_machine();
    for (int i = 0; i < 300; ++i) {
        const Problem problem = random_problem(random, {.extent = 3000});
        if (problem.as<Convolution>() != nullptr) {
            const Plan plan = make_plan(problem, machine);
            const MemoryUse registers = memory_use(problem, plan, machine).front();
            ASSERT_LE(registers.bytes, registers.capacity_bytes) << to_text(problem);
            ASSERT_LE(scratch_bytes(problem, plan),
                      plan.is_winograd() || problem.get<Convolution>().is_weight_gradient()
                          ? 4 << 20
                          : machine.l2_bytes)
                << to_text(problem);
        }
    }
}

TEST(Planner, ScratchDoesNotGrowWithTheInput) {
    for (const char *text : {"conv input=1x16x100000000 weight=16x16x9",
                             "conv input=1x8x15000x15000 weight=8x8x3x3 dilation=5000",
                             "conv input=1x1x1200x1200x1200 weight=1x1x5x5x5"}) {
        EXPECT_LE(planned(text).scratch_bytes(), 4 << 20) << text;
    }
}

TEST(Planner, StagesADepthwiseSourceWhosePixelsWouldCrowdL1) {
    const auto is_staged = [](int channels) {
        const std::string text = fmt::format(
            "conv input=1x{0}x14x14 weight={0}x1x3x3 padding=1 groups={0} layout=channels_last", channels);
        return planned(text).plan.panel.source_k > 0;
    };
    EXPECT_TRUE(is_staged(512));
    EXPECT_FALSE(is_staged(480));
}

TEST(Planner, GivesAWeightGradientRunsThatDivideItsChannels) {
    const Problem problem =
        parse_problem("conv_grad_weight input=1x480x56x56 weight=192x480x1x1 layout=channels_last");
    EXPECT_EQ(480 % std::get<WeightGradientPlan>(make_plan(problem, avx2_machine())).channel_run, 0);
}

TEST(Planner, ChoosesTheAlgorithmByShape) {
    EXPECT_EQ(planned("conv input=1x96x28x28 weight=96x1x3x3 groups=96 layout=channels_last").plan.algorithm,
              Algorithm::depthwise);
    EXPECT_EQ(planned("conv input=1x96x28x28 weight=96x48x1x1 groups=2 layout=channels_last").plan.algorithm,
              Algorithm::direct);
    EXPECT_TRUE(planned("conv_transpose input=1x64x100 weight=64x1x64 stride=32").plan.has_phases_in_n);
    EXPECT_EQ(planned("conv input=1x256x28x28 weight=64x256x1x1 layout=channels_last").source_panel_bytes(),
              0);
}

TEST(Planner, MergesTheRowsOfATemporalLayerAlone) {
    const std::string layer = "conv input=2x18x9x10x13 weight=18x1x5x1x1 groups=18 padding=2,0,";
    const Geometry temporal = planned(layer + "0");
    EXPECT_TRUE(temporal.plan.merge_rows);
    EXPECT_EQ(temporal.product.width.positions, 10 * 13);
    EXPECT_EQ(temporal.product.height.taps, 5);
    for (const std::string &other : {layer + "1", layer + "0 stride=1,2,1", layer + "0 layout=ascend"}) {
        EXPECT_TRUE(
            contains(refusal_of([&] { validate(parse_problem(other), temporal.plan); }), "merge_rows"));
    }
}

TEST(Planner, PacksFewerWeightsIfTheyAreCold) {
    const std::string layer = "conv input=1x256x14x14 weight=256x256x3x3 padding=1 layout=channels_last";
    const CpuMachine warm = avx2_machine(1);  // Several cores may share the fetching instead.
    CpuMachine cold = warm;
    cold.cold_weights = 1;
    EXPECT_LT(planned(layer, cold).packed_elements(), planned(layer, warm).packed_elements());
}

TEST(Planner, PacksFewerWeightsForASmallL3) {
    const std::string layer = "conv input=1x512x14x14 weight=512x512x3x3 padding=1 layout=channels_last";
    const auto packed = [&](int64_t l3_bytes) {
        CpuMachine machine = avx512_machine();
        machine.l3_bytes = l3_bytes;
        return planned(layer, machine).packed_elements();
    };
    EXPECT_LT(packed(8 << 20), packed(256 << 20));
}

TEST(Planner, PricesATallTileByItsLoads) {
    Geometry geometry = planned("conv input=1x256x48x48 weight=16x256x1x1", avx512_machine());
    geometry.plan.tile.m = 12;
    CpuMachine one_load = avx512_machine();
    one_load.loads_per_cycle = 1;
    EXPECT_NEAR(multiply_cycles(geometry.plan, geometry.plan.tile, 0, one_load), 13, 1);
    EXPECT_NEAR(multiply_cycles(geometry.plan, geometry.plan.tile, 0, avx512_machine()), 6.5, 1);
}

TEST(Planner, StepsAlongALongKSoThatEnoughPositionsFit) {
    const ConvolutionPlan plan =
        planned("conv input=8x4096x8x8 weight=256x4096x1x1 layout=channels_last").plan;
    EXPECT_LT(plan.block.k, 2048);
    EXPECT_GE(plan.block.m, 48);
}

TEST(Planner, TransformsWholeCacheLines) {
    const std::string layer = "conv input=1x64x56x56 weight=64x64x3x3 layout=channels_last";
    EXPECT_EQ(planned(layer).transformed_lanes(64), 16);
    EXPECT_EQ(planned(layer).transformed_lanes(24), 8);
    EXPECT_EQ(planned(layer, avx512_machine()).transformed_lanes(64), 16);
}

TEST(Planner, LeavesRegistersBesideAnUnrolledDepthwiseTile) {
    const RegisterTile tile =
        planned("conv input=1x384x14x14 weight=384x1x3x3 padding=1 groups=384 layout=channels_last",
                avx512_machine())
            .plan.tile;
    EXPECT_TRUE(tile.unroll_rows);
    EXPECT_LE(tile.m * tile.vectors(), 16);
}

TEST(Planner, ReadsADepthwiseWeightGradientInPlace) {
    const std::string layer =
        "conv_grad_weight input=1x64x28x28 weight=64x1x3x3 groups=64 layout=channels_last";
    const auto is_staged = [](const std::string &text) {
        return std::get<WeightGradientPlan>(make_plan(parse_problem(text), avx2_machine())).panel.is_staged;
    };
    EXPECT_FALSE(is_staged(layer));
    EXPECT_FALSE(is_staged(layer + " padding=1"));
    EXPECT_FALSE(is_staged(layer + " dtype=f16"));
    EXPECT_TRUE(is_staged(layer + " math=hf32"));
}

TEST(Planner, KeepsWinogradWhereOnlyExtentsAreDynamic) {
    EXPECT_EQ(planned("conv input=?x64x?x? weight=64x64x3x3").plan.algorithm, Algorithm::winograd);
    EXPECT_EQ(planned("conv input=?x?x?x? weight=64x?x3x3").plan.algorithm, Algorithm::direct);
}

TEST(Planner, StagesOnlyTheTapsOfAWideWindowOverDynamicExtents) {
    const Geometry geometry =
        planned("conv input=1x8x?15000x?15000 weight=8x8x3x3 dilation=5000 math=strict");
    EXPECT_TRUE(geometry.rows.source_step.is(0) && geometry.columns.source_step.is(0));
}

TEST(Planner, CountsOnSkippingPaddingInAGradientToo) {
    const std::string thin = " input=1x512x2x7x7 weight=512x512x3x3x3 padding=1 layout=channels_last";
    const auto cycles = [&](const std::string &op) {
        return estimated_cycles(planned(op + thin + " math=strict"), avx2_machine());
    };
    EXPECT_EQ(cycles("conv_grad_input"), cycles("conv"));
}

TEST(Planner, FillsTheLanesOfAHeadAlongK) {
    const std::string head = "conv input=1x128x99x99 weight=3x128x3x3 layout=channels_last";
    EXPECT_EQ(planned(head).plan.tile.k_lanes, 8);
    const RegisterTile tile = planned(head, avx512_machine()).plan.tile;
    EXPECT_EQ(tile.k_lanes, 16);
    EXPECT_LE(tile.m * tile.vectors(), 16);
}

TEST(Planner, GivesEveryCoreWork) {
    for (const int64_t cores : {2, 8, 32}) {
        EXPECT_GE(planned("conv input=1x512x14x14 weight=512x512x1x1", avx2_machine(cores)).tasks(), cores);
    }
}

TEST(Contraction, MultipliesNoInsertedZero) {
    const Contraction product =
        make_contraction(convolution("conv_transpose input=1x8x10x10 weight=8x8x4x6 stride=2,3"));
    EXPECT_EQ(product.phases(), 6);
    EXPECT_EQ(product.window_taps(), 4);
}

TEST(Validator, NamesTheBrokenRule) {
    const Problem problem = parse_problem("conv input=1x64x30x30 weight=64x64x3x3 math=strict");
    const auto refusal = [&](const std::function<void(ConvolutionPlan &)> &spoil) {
        auto plan = std::get<ConvolutionPlan>(make_plan(problem, avx2_machine()));
        spoil(plan);
        return refusal_of([&] { validate(problem, plan); });
    };
    EXPECT_TRUE(contains(refusal([](auto &p) { ++p.block.m; }), "must be a multiple of tile.m"));
    EXPECT_TRUE(contains(refusal([](auto &p) { p.tile.lanes = 0; }), "tile.lanes=0"));
    EXPECT_TRUE(contains(refusal([](auto &p) { p.tile.m = 100; }), "the vectors of a tile"));
    EXPECT_TRUE(
        contains(refusal([](auto &p) { p.task.patch.rows = 29; }), "task.rows=29: must be from 1 to 28"));
    EXPECT_TRUE(contains(refusal([](auto &p) { p.panel.source_k = 1; }), "panel.source_k=1"));
    EXPECT_TRUE(contains(refusal([](auto &p) { p.has_phases_in_n = true; }), "fold_phases=true"));
    EXPECT_TRUE(contains(refusal_of([&] { validate(problem, PadPlan{}); }), "algorithm"));
}

TEST(Steps, RowsSpannedIsABound) {
    for (int64_t length = 1; length < 40; ++length) {
        for (int64_t row = 1; row < 40; ++row) {
            for (int64_t start = 0; start < length * row; start += length) {
                ASSERT_LE((start + length - 1) / row - start / row + 1, rows_spanned(length, row));
            }
        }
    }
}

TEST(Steps, ShrinkingEndsWhereNothingIsLegal) {
    const Sides least = shrink_until_legal({100, 64}, {6, 16}, {24, 16}, [](Sides) { return false; });
    EXPECT_EQ(least.m, 6);
    EXPECT_EQ(least.n, 16);
}

TEST(MachineFile, RoundTripsAndFillsInDefaults) {
    for (const Machine &machine : {Machine(assorted_machines()[1]),
                                   Machine(ascend_machine_named("ascend950").value_or(AscendMachine{}))}) {
        EXPECT_EQ(to_json(parse_machine(to_json(machine).dump(), avx2_machine())), to_json(machine));
    }
    const auto cpu = std::get<CpuMachine>(
        parse_machine("\xef\xbb\xbf{\"kind\": \"CPU\", \"cores\": 9.0}", avx2_machine()));
    EXPECT_EQ(cpu.cores, 9);
    EXPECT_EQ(cpu.l2_bytes, 524288);
}

TEST(MachineFile, RefusalsNameTheField) {
    const auto refusal = [](const char *text) {
        return refusal_of([&] { parse_machine(text, avx2_machine()); });
    };
    EXPECT_TRUE(contains(refusal("{"), "not JSON"));
    EXPECT_TRUE(contains(refusal("{}"), "'kind' is missing"));
    EXPECT_TRUE(contains(refusal(R"({"kind": "cpu", "version": 2})"), "version=2"));
    EXPECT_TRUE(contains(refusal(R"({"kind": "cpu", "l1_byte": 2})"), "did you mean 'l1_bytes'?"));
    EXPECT_TRUE(contains(refusal(R"({"kind": "cpu", "cores": 1, "cores": 2})"), "'cores' is repeated"));
    EXPECT_TRUE(contains(refusal(R"({"kind": "cpu", "vector_bytes": 24})"), "power of two"));
    EXPECT_TRUE(contains(refusal(R"({"kind": "ascend", "l0a_bytes": "64K"})"),
                         "l0a_bytes=\"64K\": must be a whole number"));
}

}  // namespace
}  // namespace tilewright
