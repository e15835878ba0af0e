// Winograd's sums overwrite its source, whichever of the two is the larger.
#include <fmt/format.h>

#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/plan/gaps.h"
#include "schedules/tiling/plan/guard_geometry.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

// F(2 x 2, 3 x 3), whose 16 points each hold 12 positions.
ConvolutionPlan winograd_plan(int64_t channels, int64_t task_n, int64_t block_n) {
    ConvolutionPlan plan;
    plan.algorithm = Algorithm::winograd;
    plan.transform = {1, 2, 2};
    plan.channel_run = channels;
    plan.task = {{1, 3, 4}, task_n};
    plan.panel = {.m = 12, .n = task_n, .source_k = channels, .order = Order::n_first};
    plan.block = {.m = 12, .n = block_n, .k = channels};
    plan.tile = {.m = 4, .n = 8, .lanes = 4};
    return plan;
}

TEST(BufferAliasing, NeedsTheLargerBufferAndOnePointOfTheOther) {
    const auto floats_per_position = [](int64_t channels, int64_t n, int64_t block_n) {
        const Problem problem = parse_problem(
            fmt::format("conv input=1x{0}x8x10 weight={1}x{0}x3x3 layout=channels_last", channels, n));
        const ConvolutionPlan plan = winograd_plan(channels, n, block_n);
        const Geometry geometry(make_contraction(problem.get<Convolution>(), plan), plan);
        return (geometry.scratch_bytes() - guard_bytes(geometry)) / f32_bytes / plan.block.m;
    };
    EXPECT_EQ(floats_per_position(40, 8, 8), 16 * 40 + 8);
    EXPECT_EQ(floats_per_position(8, 40, 40), 16 * 40 + 8);
    EXPECT_EQ(floats_per_position(8, 40, 8), 16 * 8 + 16 * 8);  // Later blocks still need the source.
}

TEST(BufferAliasing, LeavesGapsOnlyWherePointsWouldShareCacheSets) {
    const auto gaps = [](const std::string &input, int64_t channels) {
        const Problem problem =
            parse_problem(fmt::format("conv input=1x{0}x{1} weight={0}x{0}x3x3", channels, input));
        const ConvolutionPlan plan = winograd_plan(channels, channels, channels);
        return gaps_of(Geometry(make_contraction(problem.get<Convolution>(), plan), plan));
    };
    EXPECT_EQ(gaps("8x10", 48).source, BoxGaps{});  // The points are 36 lines apart.
    EXPECT_EQ(gaps("8x10", 32).source, (BoxGaps{0, 1, 0, 0}));
    EXPECT_EQ(gaps("8x10", 256).source, (BoxGaps{line_floats, 0, 0, 0}));
    EXPECT_NE(gaps("8x10", 256).sums, BoxGaps{});
    EXPECT_EQ(gaps("?8x?10", 256).source, BoxGaps{});
}

TEST_F(Tool, OverlaidSumsAreRight) {
    const auto check = [&](const std::string &input, int64_t channels, int64_t n, int64_t block_n) {
        const std::string problem =
            fmt::format("conv input=1x{0}x{1} weight={2}x{0}x3x3", channels, input, n);
        write_file(path("plan.json"), fmt::format(R"({{"version": 1, "problem": "{}", "plan": {}}})", problem,
                                                  to_json_text(winograd_plan(channels, n, block_n))));
        succeed({"check", problem, "--schedule", "plan.json"});
    };
    check("13x19", 37, 8, 8);
    check("13x19", 5, 40, 40);
    check("13x19", 5, 40, 8);
    check("?13x?19", 16, 16, 16);
    check("8x10", 256, 256, 256);  // One task, which leaves the threads free to take points out of order.
}

}  // namespace
}  // namespace tilewright
