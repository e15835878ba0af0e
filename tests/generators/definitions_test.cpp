// Holds the tuned forms to the definitions, with no reference between them.
#include <fmt/format.h>

#include "harness/check/check.h"
#include "problem/text.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/planner.h"
#include "support/json_reading.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

// Direct sums of small integers are exact in any order, so the two must agree in every element.
TEST(Definitions, GiveWhatTheTunedFormsDo) {
    for (const ListEntry &entry : read_list(source_path("tests/kernels/plain.txt"))) {
        const Operands operands = random_operands(entry.problem, Fill::small_integers, 1);
        const auto values = [&](const std::string &folder, const std::string &library) {
            const KernelCall call(entry.problem,
                                  load_kernel(built_path(fmt::format("{}lib{}.so", folder, library)),
                                              fmt::format("{}_{}", library, entry.name), entry.problem),
                                  operands);
            return call.fresh_result().values;
        };
        const std::vector<float> defined = values("", "plain_kernels");
        EXPECT_EQ(values("generators/", "tuned_twins"), defined) << entry.name;
        EXPECT_LT(std::ranges::count(defined, 0.0F), std::ssize(defined)) << entry.name;
    }
}

TEST(PlainPlans, KeepTheChipsStepsAlongK) {
    const Problem problem =
        parse_problem("conv_grad_input input=1x128x28x28 weight=256x128x3x3 padding=1 dtype=f16");
    PlanOptions options;
    options.schedule = schedule_named("plain:ascend");
    const auto plan =
        std::get<PlainPlan>(std::get<DefinitionPlan>(make_plan(problem, avx2_machine(), options)).loops);
    // The chip's panels hold 1584 and 144 of K, which are 176 and 16 channels of nine taps.
    EXPECT_EQ(plan.source_k, 176);
    EXPECT_EQ(plan.weight_k, 16);
    EXPECT_EQ(plan.block[2], 128);
    EXPECT_EQ(plan.weight_staging, Staging::each_k_panel);
}

TEST(PlainPlans, AnEditedOneIsRefusedByTheRuleThatItBreaks) {
    const Problem problem = parse_problem("conv input=1x16x9x9 weight=16x16x3x3");
    const auto refusal = [&](const std::string &key, const Json &value) {
        Json json = to_json(make_plain_plan(problem, avx2_machine()));
        json["definition"][key] = value;
        return refusal_of([&] {
            PlanOptions options;
            options.schedule = Schedule::file;
            options.stored = {{problem, plan_from_json(json, problem)}};
            make_plan(problem, avx2_machine(), options);
        });
    };
    EXPECT_EQ(refusal("task", {7, 1, 16, 1}), "accepted");
    EXPECT_TRUE(contains(refusal("task", {7, 1}), "task: has 2 sides, but the result has 4 axes"));
    EXPECT_TRUE(contains(refusal("tile", {7, 1, 12, 1}), "a multiple of lanes=8"));
    EXPECT_TRUE(contains(refusal("tile", {700, 1, 16, 1}), "the vectors of a tile=1400"));
    EXPECT_TRUE(contains(refusal("block_k", 5), "block_k=5 must divide"));
    EXPECT_TRUE(contains(refusal("lane_axis", 4), "lane_axis=4"));
    EXPECT_TRUE(contains(refusal("loops", "autoscheduled"), "give its name to --schedule"));
    EXPECT_TRUE(contains(refusal("tiles", 1), "unknown field 'definition.tiles'"));
}

}  // namespace
}  // namespace tilewright
