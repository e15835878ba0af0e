// Where CANN and AKG misbehave; the numbers are those of the table in docs/ascend.md. Those that concern a
// kernel's values are in interface_test.cpp (19, 21) and kernels/table.txt (20), and 14 is in cli_test.cpp.
#include "tests/schedules/tiling/ascend_support.h"

namespace tilewright {
namespace {

nlohmann::ordered_json backprop(const std::string &keys) {
    return chip_plan("conv_grad_input " + keys + (keys.ends_with("f32") ? "" : " dtype=f16")).fields;
}

testing::AssertionResult breaks(const std::string &text, const std::string &rule,
                                const AscendMachine &chip = {}) {
    return contains(refusal_of([&] { chip_plan(text, chip); }), "(Ascend rule " + rule + ")");
}

nlohmann::ordered_json table(const std::string &keys, const std::vector<int64_t> &tiles = {}) {
    PlanOptions options = scheduled_by(Schedule::table);
    options.tiles = tiles;
    return chip_plan("conv dtype=f16 " + keys, chip_named("ascend910"), options).fields;
}

TEST(AscendDefect, Kept01UncoveredRowsAreCleared) {
    EXPECT_EQ(backprop("input=1x16x8x8 weight=16x16x3x3 stride=2")["init_output"], 1);
}

TEST(AscendDefect, Fixed02GivesUpOneDoubleBufferAtATime) {
    const auto fields = backprop("input=1x64x2160x3840 weight=64x64x3x3 padding=1");
    EXPECT_EQ(fields["al1_pbuffer"], 1);
    EXPECT_EQ(fields["bl1_pbuffer"], 2);
}

TEST(AscendDefect, Fixed03KeepsTheBlockThatFitted) {
    const auto fields = backprop("input=1x48x32x2560 weight=16x48x5x5");
    EXPECT_EQ(std::vector<int>({fields["base_m"], fields["base_n"], fields["base_k"]}),
              std::vector<int>({672, 16, 16}));
}

TEST(AscendDefect, Fixed04ChecksOutputPadding) {
    EXPECT_TRUE(
        breaks("conv_transpose input=1x16x8x8 weight=16x16x3x3 stride=2 output_padding=5", "output_padding"));
    EXPECT_TRUE(breaks("conv_transpose input=1x16x8x8 weight=16x16x3x3 stride=2 output_padding=-1",
                       "output_padding"));
}

TEST(AscendDefect, Fixed05RefusesAnEmptyResult) {
    EXPECT_TRUE(breaks("conv_grad_input input=1x0x8x8 weight=16x0x3x3", "empty_result"));
    EXPECT_TRUE(breaks("conv_grad_input input=1x16x8x0 weight=16x16x2x2 padding=1", "empty_result"));
    EXPECT_TRUE(breaks("conv_grad_input input=1x16x0x8 weight=16x16x2x2 padding=1", "empty_result"));
}

TEST(AscendDefect, Fixed06RefusesAKernelLargerThanTheInput) {
    EXPECT_TRUE(breaks("conv_grad_input input=1x16x2x2 weight=16x16x3x3 stride=2", "empty_gradient"));
}

TEST(AscendDefect, Fixed07RefusesALongTrailingPad) {
    EXPECT_TRUE(breaks("conv_grad_input input=1x16x4x401 weight=16x16x1x2 stride=1,4 dilation=1,254",
                       "backprop_pad_after"));
}

TEST(AscendDefect, Fixed08RefusesALongHeadPad) {
    EXPECT_TRUE(
        breaks("conv_grad_input input=1x16x400x4x4 weight=16x16x2x1x1 padding=0:1,0,0 dilation=256,1,1",
               "backprop_pad_before"));
}

TEST(AscendDefect, Fixed09And17CheckAllTheBits) {
    EXPECT_TRUE(
        breaks("conv_grad_input input=1x16x8x8 weight=16x16x1x1 stride=4294967297,1", "stride_hw_range"));
    EXPECT_TRUE(
        breaks("conv input=1x16x4x8x8 weight=16x16x3x3x3 stride=1,4294967297,1 dtype=f16", "load3d_stride"));
}

TEST(AscendDefect, Kept10TaskMayExceedThePlane) {
    const ascend::ChipPlan plan =
        chip_plan("conv_grad_input input=1x1280x25x5x8 weight=1280x1280x3x1x1 padding=1,0,0 dtype=f16");
    EXPECT_EQ(plan.fields["single_core_m"], 48);
    EXPECT_EQ(plan.buffers.front().capacity_bytes, 524160);
}

TEST(AscendDefect, Kept11F32BlocksAreMultiplesOf8) {
    const auto fields = backprop("input=1x40x64x64 weight=16x40x1x5 dtype=f32");
    EXPECT_EQ(fields["base_m"], 816);
    EXPECT_EQ(fields["base_n"], 40);
}

TEST(AscendDefect, Fixed12JudgesTheLastTwoAxesOfAnyRank) {
    const AscendMachine chip = chip_named("ascend910");
    EXPECT_EQ(chip_plan("pad_grad input=2x8x8 padding=1,1 mode=reflect", chip).fields["unit"], "aicore");
    EXPECT_EQ(chip_plan("pad_grad input=2x800x8 padding=1,1 mode=reflect", chip).fields["unit"], "aicpu");
}

TEST(AscendDefect, Fixed13CircularNeedsAChipThatHasIt) {
    const auto fields =
        chip_plan("pad_grad input=1x1x6x6 padding=1,1 mode=circular", chip_named("ascend910")).fields;
    EXPECT_EQ(fields["kernel"], "PadV3Grad");
    EXPECT_EQ(fields["unit"], "aicpu");
}

TEST(AscendDefect, Fixed15UsesTheMachinesL1) {
    AscendMachine chip;
    chip.l1_bytes = 65536;
    EXPECT_TRUE(
        breaks("conv input=1x16x4x64x4000 weight=16x16x3x3x3 padding=1 dtype=f16", "l1_minimum", chip));
}

TEST(AscendDefect, Fixed16ReportsShapesBesideTiles) {
    const auto fields = chip_plan("conv input=1x64x8x56x56 weight=64x64x3x3x3 padding=1 dtype=f16").fields;
    EXPECT_EQ(fields["output"], "1x64x8x56x56");
    EXPECT_GT(fields["m_l0"], 0);
}

TEST(AscendDefect, Kept18Hf32IsAlwaysRefused) {
    EXPECT_TRUE(breaks("conv input=1x16x4x8x8 weight=16x16x3x3x3 math=hf32", "dtype"));
    EXPECT_TRUE(breaks("conv input=1x16x4x8x8 weight=16x16x3x3x3 math=hf32 dtype=f16", "hf32_dtype"));
}

TEST(AscendDefect, Fixed22WidensATileOfTheInputsWidth) {
    EXPECT_EQ(table("input=1x16x8x8 weight=16x16x3x3 padding=1", {8, 16, 16, 16, 16, 8})["tile_out_w"], 8);
}

TEST(AscendDefect, Fixed23RowSearchStopsAtTheOutput) {
    EXPECT_EQ(table("input=1x16x1x8 weight=16x16x5x1 padding=0:4,0")["tile_out_h"], 1);
}

TEST(AscendDefect, Kept24TilesMayExceedTheTensor) {
    const auto fields = table("input=32x16x34x34 weight=64x16x3x3");
    EXPECT_EQ(fields["tile_h"], 128);
    EXPECT_EQ(fields["tile_co"], 128);
}

}  // namespace
}  // namespace tilewright
