// That a plan's numbers govern the code: loop extents and allocation sizes, read from the lowered statement,
// against the fields that the chip's planner reports. The shapes divide evenly, so that every extent is a
// constant.
#include <regex>

#include "compiler/library.h"
#include "compiler/toolchain/host.h"
#include "support/files.h"
#include "support/words.h"
#include "tests/schedules/tiling/ascend_support.h"

namespace tilewright {
namespace {

std::string statement_of(const Problem &problem, const Plan &plan) {
    const TemporaryFolder folder;
    LibraryOptions library;
    library.name = "k";
    library.folder = folder.path();
    library.generation.with_stmt = true;
    build_library(std::vector<Kernel>{{"k", problem, plan}}, library);
    return read_file(folder.path() / "k.stmt");
}

class Statement {
public:
    Statement(const std::string &text, PlanOptions options) {
        const Problem problem = parse_problem(text);
        options.chip = AscendMachine{};
        fields_ = ascend::tile_for_chip(problem, AscendMachine{}, options).fields;
        const Plan plan = make_plan(problem, host_machine(), options);
        if (const auto *convolution = std::get_if<ConvolutionPlan>(&plan)) {
            tile = convolution->tile;
        }
        text_ = statement_of(problem, plan);
    }

    int64_t field(const char *key) const { return fields_.at(key).get<int64_t>(); }
    std::string word(const char *key) const { return fields_.at(key).get<std::string>(); }

    // Halide drops a loop that runs once.
    int64_t loop(const std::string &name) const {
        const std::smatch match = find(loop_pattern(name) + R"( 0, (\w+))");
        return match.empty() ? 1 : std::stoll(match[1]);
    }

    int64_t tasks() const { return std::stoll(find(R"(halide_do_par_for\(.*, 0, (\d+),)").str(1)); }

    // Zero if there is no such allocation.
    int64_t floats(const std::string &name) const {
        const std::string extents = find("allocate " + name + R"(\[float32 \* ([0-9 *]+)\])").str(1);
        int64_t product = extents.empty() ? 0 : 1;
        for (const std::string_view extent : split(extents, "*")) {
            product *= extent.empty() ? 0 : parse_integers(extent).front();
        }
        return product;
    }

    // Each part is a loop's name, or "produce FUNC".
    void expect_order(const std::vector<std::string> &parts) const {
        ptrdiff_t previous = -1;
        for (const std::string &part : parts) {
            const std::smatch match = find(part.starts_with("produce") ? part : loop_pattern(part));
            ASSERT_FALSE(match.empty()) << part;
            EXPECT_GT(match.position(), previous) << part;
            previous = match.position();
        }
    }

    RegisterTile tile;

private:
    static std::string loop_pattern(const std::string &name) {
        return R"(for \([\w.$]*?)" + name + R"((?:\.rebased)?,)";
    }

    std::smatch find(const std::string &pattern) const {
        std::smatch match;
        std::regex_search(text_, match, std::regex(pattern));
        return match;
    }

    nlohmann::ordered_json fields_;
    std::string text_;
};

TEST(Statement, FollowsABackpropPlan) {
    const Statement s(
        "conv_grad_input input=2x256x32x32 weight=384x256x3x3 padding=1 dtype=f16 layout=channels_last",
        scheduled_by(Schedule::ascend));
    const int64_t m = s.field("base_m");
    const int64_t n = s.field("base_n");
    const int64_t k = s.field("base_k");
    ASSERT_GT(s.field("step_ka"), s.field("step_kb"));

    EXPECT_EQ(s.tasks(), 2 * (32 * 32 / s.field("single_core_m")) * (256 / s.field("single_core_cin")));
    EXPECT_EQ(s.loop("m_panel"), s.field("single_core_m") / m);
    EXPECT_EQ(s.loop("k_outer_panel"), 384 * 9 / (s.field("step_ka") * k));
    EXPECT_EQ(s.loop("k_inner_panel"), s.field("step_ka") / s.field("step_kb"));
    EXPECT_EQ(s.loop("k_step"), s.field("step_kb"));
    EXPECT_EQ(s.loop(R"(sum\.s1\.m_tile)") * s.tile.m, m);
    EXPECT_EQ(s.loop(R"(sum\.s1\.n_tile)") * s.tile.n, n);

    EXPECT_EQ(s.floats("sum"), m * n);
    EXPECT_EQ(s.floats("weight_panel"), n * s.field("step_kb") * k);
    EXPECT_EQ(s.floats("source_panel"), (m / 32 + 2) * (32 + 2) * s.field("step_ka") * k / 9);
    s.expect_order({"m_panel", "k_outer_panel", "produce source_panel", "k_inner_panel",
                    "produce weight_panel", "k_step", "produce partial"});
}

TEST(Statement, FollowsAForwardPlanThatAdvancesNFirst) {
    const Statement s(
        "conv input=1x512x1x8x8 weight=2048x512x1x3x3 padding=0,1,1 dtype=f16 layout=channels_last",
        scheduled_by(Schedule::ascend));
    ASSERT_EQ(s.field("iterate_order"), 1);
    EXPECT_EQ(s.loop("n_panel"), 2048 / s.field("n_bl1"));
    EXPECT_EQ(s.loop("k_inner_panel"), 512 * 9 / s.field("k_bl1"));
    EXPECT_EQ(s.loop("k_step"), s.field("k_bl1") / s.field("k_l0"));
    EXPECT_EQ(s.floats("sum"), s.field("m_l0") * s.field("n_l0"));
    EXPECT_EQ(s.floats("weight_panel"), s.field("n_bl1") * s.field("k_bl1"));
    EXPECT_EQ(s.floats("source_panel"), 10 * 10 * s.field("k_al1") / 9);
    s.expect_order({"produce source_panel", "n_panel", "produce weight_panel"});
}

TEST(Statement, FollowsExplicitTilesAndTheirBypass) {
    for (const bool bypass : {false, true}) {
        PlanOptions options = scheduled_by(Schedule::table);
        options.tiles = {10, 64, 32, 48, 32, 18};
        options.bypass = bypass;
        const Statement s("conv input=1x32x34x34 weight=128x32x3x3 layout=channels_last", options);
        EXPECT_EQ(s.tasks(), (32 / 8) * (32 / 16) * (128 / 64));
        EXPECT_EQ(s.loop("m_block"), 8 * 16 / 32);
        EXPECT_EQ(s.loop("n_block"), 64 / 32);
        EXPECT_EQ(s.loop("k_step"), 32 * 9 / 48);
        EXPECT_EQ(s.floats("source_panel"), 10 * 18 * 32);
        EXPECT_EQ(s.floats("weight_panel"), bypass ? 0 : 64 * 32 * 9);
        EXPECT_EQ(s.floats("sum"), 32 * 32);
    }
}

TEST(Statement, OnlyTheSmallReflectionPathFoldsAWholePlane) {
    const std::string interior_rows = R"(piece0\$w)";
    const Statement small("pad_grad input=1x2x3x90x24 padding=1,1,1 mode=reflect",
                          scheduled_by(Schedule::ascend));
    EXPECT_EQ(small.word("path"), "small");
    EXPECT_EQ(small.loop(interior_rows), 90);
    const Statement tiled("pad_grad input=1x2x3x150x100 padding=1,1,1 mode=reflect",
                          scheduled_by(Schedule::ascend));
    EXPECT_EQ(tiled.word("path"), "mid");
    EXPECT_EQ(tiled.loop(interior_rows), 75);
}

// These lowering passes find their patterns by Halide's names and forms, and change nothing if those change.
// So each has a case here that it must rewrite.
std::string statement_of(const std::string &text) {
    const Problem problem = parse_problem(text);
    return statement_of(problem, make_plan(problem, avx2_machine()));
}

TEST(LoweringPasses, JoinTheMomentsToTheirTasks) {
    const std::string statement =
        statement_of("conv input=2x16x32x32 weight=16x16x1x1 moments=4 layout=channels_last");
    const std::regex launch("halide_do_par_for");
    EXPECT_EQ(std::distance(std::sregex_iterator(statement.begin(), statement.end(), launch), {}), 1);
}

TEST(LoweringPasses, InterleaveHalvesWithinWords) {
    const std::string statement =
        statement_of("pad_grad input=1x64x16x16 padding=1,1 mode=reflect dtype=bf16 layout=channels_last");
    EXPECT_TRUE(std::regex_search(statement, std::regex(R"(bitwise_or\(uint32x\d+\(.*shift_left\(uint32x)")));
}

TEST(LoweringPasses, TransposeInRounds) {
    const std::string statement = statement_of("elementwise input=64x64 input_strides=1,64");
    EXPECT_TRUE(contains(statement, ", 0, 8, 1, 9, 2, 10, 3, 11)"));
    EXPECT_FALSE(contains(statement, ", 0, 8, 16, 24,"));
}

TEST(Statement, StoresWholeVectorsOfARaggedResult) {
    for (const char *text :
         {"conv input=1x8x9x9 weight=71x8x1x1 layout=channels_last",
          "conv input=1x8x9x9 weight=?x8x1x1 layout=channels_last", "conv input=1x8x9x?48 weight=16x8x1x1",
          "conv_transpose input=1x8x99 weight=8x16x4 stride=2 padding=1 layout=channels_last"}) {
        const Problem problem = parse_problem(text);
        EXPECT_TRUE(contains(statement_of(problem, make_plan(problem, avx2_machine())), "result[ramp("))
            << text;
    }
}

}  // namespace
}  // namespace tilewright
