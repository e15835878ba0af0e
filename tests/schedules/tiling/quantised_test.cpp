#include "harness/check/random_problem.h"
#include "problem/operands.h"
#include "problem/text.h"
#include "schedules/tiling/cpu/passes.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/validator.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

const std::string layer = "conv input=1x64x16x16 weight=64x64x3x3 padding=1 layout=channels_last ";

CpuMachine with_vnni() {
    CpuMachine machine = {"vnni", 2, 64, 32, 49152, 2097152};
    machine.u8_dot = 1;
    return machine;
}

CpuMachine with_sdot() {
    CpuMachine machine = {"sdot", 2, 16, 32, 65536, 1048576};
    machine.i8_dot = 1;
    return machine;
}

ConvolutionPlan direct_plan(const std::string &text, const CpuMachine &machine) {
    PlanOptions options;
    options.schedule = Schedule::direct;
    return std::get<ConvolutionPlan>(make_plan(parse_problem(text), machine, options));
}

ConvolutionPlan transform_of(Patch outputs) {
    ConvolutionPlan plan;
    plan.algorithm = Algorithm::winograd;
    plan.arithmetic = i16_dot_product;
    plan.transform = outputs;
    return plan;
}

TEST(Quantised, RefusesWhatItCannotHonour) {
    for (const auto &[keys, message] : std::to_array<std::pair<std::string, std::string>>({
             {"dtype=u8 input_zero_point=-1", "from 0 to 255"},
             {"dtype=i8 input_zero_point=128", "from -128 to 127"},
             {"dtype=u8 weight_zero_point=128", "from -128 to 127"},
             {"dtype=u8 weight_zero_point=scalar", "'channel'"},
             {"dtype=u8 weight_dtype=f32", "i8 or u8"},
             {"dtype=u8 bias=f32", "i32 bias"},
             {"dtype=u8 activation=relu", "among its steps"},
             {"dtype=u8 input_steps=relu", "as it is"},
             {"dtype=u8 moments=1", "no moments"},
             {"dtype=u8 output_dtype=u8", "needs steps"},
             {"dtype=u8 output_dtype=f16", "i32, f32, u8 or i8"},
             {"dtype=i32", "u8 or i8"},
             {"input_zero_point=3", "input_zero_point"},
         })) {
        const std::string text = layer + keys;
        EXPECT_TRUE(contains(refusal_of([&] { parse_problem(text); }), message));
    }
    EXPECT_TRUE(
        contains(refusal_of([] { parse_problem("conv_grad_input input=1x1x4 weight=1x1x1 dtype=u8"); }),
                 "f32, f16 or bf16"));
}

TEST(Quantised, ZeroPointsThatAreTensorsComeInOrder) {
    const Problem problem = parse_problem(
        layer + "dtype=u8 input_zero_point=scalar weight_zero_point=channel steps=mul(channel)");
    const auto described = [](const std::vector<Operand> &operands) {
        std::string text;
        for (const Operand &operand : operands) {
            text += fmt::format("{}:{} ", operand.name, word_for(operand.type, dtype_words));
        }
        return text;
    };
    EXPECT_EQ(described(problem->weights()), "weight:i8 bias:i32 weight_zero_point:i8 ");
    EXPECT_EQ(described(problem->operands()),
              "input:u8 packed:f32 input_zero_point:u8 operand_1:f32 output:i32 ");
}

// Along one axis, F(4, 3) multiplies the source by up to 10 in size, and the weights by up to 7.
TEST(Quantised, TransformsMustFit16Bits) {
    const auto fits = [](const std::string &keys, Patch outputs) {
        const Convolution problem = convolution("conv input=1x8x8x8x8 weight=8x8x3x3x3 dtype=u8 " + keys);
        return transforms_fit_16_bits(problem, make_contraction(problem, transform_of(outputs)));
    };
    EXPECT_TRUE(fits("weight_zero_point=channel input_zero_point=scalar", {1, 4, 4}));
    EXPECT_TRUE(fits("input_zero_point=128", {2, 4, 4}));
    EXPECT_FALSE(fits("input_zero_point=0", {2, 4, 4}));
    EXPECT_FALSE(fits("input_zero_point=scalar", {2, 4, 4}));
    EXPECT_FALSE(fits("input_zero_point=128 weight_zero_point=channel", {2, 4, 4}));
    EXPECT_FALSE(fits("input_zero_point=128", {4, 4, 4}));
}

// F(4x4, 3x3) scales by 576, which leaves 25 bits for the sums.
TEST(Quantised, FiltersAreWeighedOnlyIfSomeCouldBeTooHeavy) {
    const auto weighs = [](int channels) {
        return must_weigh_filters(
            convolution(fmt::format("conv input=1x{0}x8x8 weight=8x{0}x3x3 dtype=u8", channels)),
            transform_of({1, 4, 4}));
    };
    constexpr int most_safe = ((1 << 25) - 1) / (255 * 128 * 9);
    EXPECT_FALSE(weighs(most_safe));
    EXPECT_TRUE(weighs(most_safe + 1));
}

TEST(Quantised, BytesAreMultipliedOnlyWhereTheWeightsAreSignedBytes) {
    EXPECT_EQ(direct_plan(layer + "dtype=i8", with_vnni()).arithmetic, u8_dot_product);
    EXPECT_EQ(direct_plan(layer + "dtype=u8 weight_dtype=u8 weight_zero_point=128", with_sdot()).arithmetic,
              i8_dot_product);
    EXPECT_EQ(direct_plan(layer + "dtype=u8", avx2_machine()).arithmetic, i16_dot_product);
    for (const std::string keys : {"weight_zero_point=1", "weight_zero_point=channel", "weight_dtype=u8"}) {
        const std::string text = fmt::format("{} dtype=u8 {}", layer, keys);
        EXPECT_EQ(direct_plan(text, with_vnni()).arithmetic, i16_dot_product);
        EXPECT_TRUE(contains(
            refusal_of([&] { validate(parse_problem(text), direct_plan(layer + "dtype=u8", with_vnni())); }),
            "need weights of i8"));
    }
}

TEST(Quantised, ARangeOfWeightsMustLieInTheirTypeAndHoldTheirZeroPoint) {
    const auto verdict = [](const std::string &range) {
        return refusal_of([&] { parse_problem(layer + "dtype=u8 weight_range=" + range); });
    };
    EXPECT_TRUE(contains(verdict("-64:128"), "from -128 to 127"));
    EXPECT_TRUE(contains(verdict("1:64"), "hold the weights' zero point"));
    EXPECT_TRUE(contains(verdict("64:-64"), "must rise"));
    EXPECT_TRUE(contains(verdict("7"), "as in -64:64"));
}

TEST(Quantised, ANarrowHeadTakesNoRunThatItWouldHaveToGather) {
    const Problem problem =
        parse_problem("conv input=1x24x120x120 weight=2x24x3x3 padding=1 dtype=u8 layout=channels_last");
    const auto plan = std::get<ConvolutionPlan>(make_plan(problem, avx2_machine()));
    EXPECT_LE(plan.channel_run * plan.arithmetic.k_per_instruction, 24);
}

TEST(Quantised, F32IsRefusedForSumsThatItWouldRound) {
    const auto verdict = [](const std::string &channels) {
        const std::string shapes = fmt::format("conv input=1x{0}x8 weight=8x{0}x1", channels);
        return refusal_of(
            [&] { validate(parse_problem(shapes + " dtype=u8"), direct_plan(shapes, avx2_machine())); });
    };
    constexpr int longest = (1 << 24) / (255 * 128);
    EXPECT_EQ(verdict(std::to_string(longest)), "accepted");
    EXPECT_TRUE(contains(verdict(std::to_string(longest + 1)), "would round"));
    EXPECT_TRUE(contains(verdict("?8"), "only at the typical sizes"));
}

TEST(Quantised, EveryProblemHasAPlanThatSurvivesItsFile) {
    const std::array machines = {avx2_machine(), with_vnni(), with_sdot()};
    Dice dice(8);
    for (size_t planned = 0; planned < 90;) {
        const Problem problem =
            random_problem(dice, {.extent = 300, .has_dynamic_sizes = true, .has_network_steps = true});
        if (problem.as<Convolution>() != nullptr && problem.get<Convolution>().is_quantised()) {
            SCOPED_TRACE(to_text(problem));
            const CpuMachine &machine = machines[planned++ % machines.size()];
            const Plan plan = make_plan(problem, machine);
            ASSERT_EQ(parse_problem(to_text(problem)), problem);
            ASSERT_EQ(std::get<ConvolutionPlan>(plan_from_json(to_json(plan), problem)),
                      std::get<ConvolutionPlan>(plan));
            for (const Plan &pass : passes_of(problem, plan, machine)) {
                ASSERT_EQ(refusal_of([&] { validate(problem, pass); }), "accepted");
            }
        }
    }
}

}  // namespace
}  // namespace tilewright
