// A prefetch of the wrong address changes no result, so the addresses are tested on their own.
#include <regex>

#include "schedules/tiling/plan/lookahead.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

// Walks the loops of a task, and expects each group of tiles to fetch just what the next group multiplies by.
void expect_to_fetch_the_next_weights(const Problem &problem, const ConvolutionPlan &plan) {
    const Geometry g(make_contraction(problem.get<Convolution>(), plan), plan);
    const int64_t width = plan.tile.width();
    const int64_t rows = plan.block.k;
    const int64_t points = g.product.points();
    const int64_t steps = g.k_stretches;
    const int64_t block_tiles = plan.block.n / plan.tile.n;
    ProductPlace<int64_t> before{};
    for (int64_t turn = 0; turn < g.n_tiles * points * steps; ++turn) {
        const int64_t point = turn / block_tiles % points;
        const int64_t step = turn / block_tiles / points % steps;
        const int64_t n_tile = turn / block_tiles / points / steps * block_tiles + turn % block_tiles;
        const int64_t first = ((point * g.n_tiles + n_tile) * g.packed_rows() + 1 + step * rows) * width;
        if (turn > 0) {
            EXPECT_EQ(first_prefetched_float(g, before), first) << turn;
            before.m_tile = plan.block.m / plan.tile.m - 1;
            before.row = rows - 1;
            EXPECT_EQ(first_prefetched_float(g, before) + prefetched_floats_per_row(plan),
                      first + rows * width);
        }
        before = {point, 0, n_tile, step, 0, 0};
    }
}

ConvolutionPlan two_by_two_tiles() {
    ConvolutionPlan plan;
    plan.channel_run = 4;
    plan.tile = {.m = 2, .n = 16, .lanes = 8};
    plan.block = {.m = 4, .n = 32, .k = 12, .prefetch = true};
    plan.panel = {.m = 4, .n = 64, .source_k = 12};
    plan.task = {.patch = {.columns = 4}, .n = 64};
    return plan;
}

TEST(Prefetch, RunsOneTileAheadThroughStepsOfK) {
    expect_to_fetch_the_next_weights(parse_problem("conv input=1x12x18 weight=64x12x3"), two_by_two_tiles());
}

TEST(Prefetch, RunsOneTileAheadThroughWinogradsPoints) {
    ConvolutionPlan plan = two_by_two_tiles();
    plan.algorithm = Algorithm::winograd;
    plan.transform.columns = 2;
    plan.channel_run = 12;
    expect_to_fetch_the_next_weights(parse_problem("conv input=1x12x18 weight=64x12x3"), plan);
}

// The straight run of instructions that holds the first such one.
std::string loop_with(const std::string &assembly, const std::string &instruction) {
    const size_t found = assembly.find(instruction);
    if (found == std::string::npos) {
        return "";
    }
    const size_t start = assembly.rfind("\n.LBB", found);
    return assembly.substr(start, assembly.find("\tj", found) - start);
}

// A non-temporal prefetch would be slower than none.
TEST_F(Tool, OnlyWeightsThatOutgrowL2ArePrefetchedIntoIt) {
    const auto assembly = [&](const std::string &problem) {
        succeed({"build", problem, "--name", "k", "--target", "x86-64-avx2", "--emit", "asm"});
        return read_file(path("k.s"));
    };
    EXPECT_TRUE(
        contains(assembly("conv input=1x512x7x7 weight=512x512x3x3 layout=channels_last"), "prefetcht1"));
    EXPECT_FALSE(
        contains(assembly("conv input=1x16x7x7 weight=16x16x3x3 layout=channels_last"), "prefetcht"));
}

TEST_F(Tool, OnlyAResultThatOutgrowsL2IsPrefetched) {
    const auto prefetches = [&](const std::string &extents) {
        succeed({"build", "conv weight=16x16x3x3 layout=channels_last input=1x16x" + extents, "--name", "k",
                 "--target", "x86-64-avx2", "--emit", "asm"});
        return contains(read_file(path("k.s")), "\tprefetch");
    };
    EXPECT_TRUE(prefetches("200x200"));
    EXPECT_FALSE(prefetches("50x50"));
}

// This layer's weights stay in L2, so only its tensors can be what is fetched there.
TEST_F(Tool, WinogradFetchesLargeTensorsWhileItMultiplies) {
    succeed({"build", "conv input=1x16x200x200 weight=16x16x3x3 layout=channels_last", "--name", "k",
             "--target", "x86-64-avx2", "--schedule", "winograd", "--emit", "stmt"});
    const std::string statement = read_file(path("k.stmt"));
    for (const std::string tensor : {"source", "result"}) {
        EXPECT_TRUE(contains(
            statement, "return_second(llvm.prefetch.p0(reinterpret<(void *)>(reinterpret<int64>(" + tensor));
    }
}

// Direct sums have no guard, and nothing else prefetches tensors this small.
TEST_F(Tool, TheGuardOfAWeightGradientReadsAhead) {
    const auto prefetches = [&](const std::string &schedule) {
        succeed({"build", "conv_grad_weight input=1x16x20x20 weight=16x16x3x3 layout=channels_last", "--name",
                 "k", "--target", "x86-64-avx2", "--schedule", schedule});
        return contains(run_program({"objdump", "-d", path("libk.a")}).text, "prefetcht0");
    };
    EXPECT_TRUE(prefetches("winograd"));
    EXPECT_FALSE(prefetches("direct"));
}

TEST_F(Tool, DotProductsPrefetchToo) {
    succeed({"build", "conv input=1x512x7x7 weight=512x512x3x3 layout=channels_last dtype=bf16 math=strict",
             "--name", "k", "--target", "x86-64-zen4", "--emit", "asm"});
    EXPECT_TRUE(contains(loop_with(read_file(path("k.s")), "vdpbf16ps"), "prefetcht1"));
}

class Registers : public Tool {
protected:
    void expect_no_spill(const std::string &problem, const std::string &instruction_of_loop) const {
        succeed(
            {"build", problem, "--name", "k", "--target", "x86-64-avx2", "--cores", "2", "--emit", "asm"});
        const std::string loop = loop_with(read_file(path("k.s")), instruction_of_loop);
        EXPECT_TRUE(contains(loop, "vfmadd"));
        EXPECT_FALSE(std::regex_search(loop, std::regex(R"(%ymm\d+, -?\d*\(%r[sb]p\))"))) << loop;
    }
};

TEST_F(Registers, HoldTheTileOfAShortProduct) {
    expect_no_spill("conv input=1x16x48x48 weight=64x16x1x1 layout=channels_last", "vfmadd");
}

TEST_F(Registers, HoldATileWhileItPrefetches) {
    expect_no_spill("conv input=32x2048x7x7 weight=512x2048x1x1 layout=channels_last", "prefetcht1");
}

}  // namespace
}  // namespace tilewright
