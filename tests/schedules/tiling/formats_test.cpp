// Plans, tuning records and baselines. The files in tests/data/stored are as a release wrote them, and never
// change.
#include <set>

#include "harness/check/baseline.h"
#include "harness/check/random_problem.h"
#include "schedules/tiling/cpu/neighbours.h"
#include "schedules/tiling/io/machine_json.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/io/tuning_records.h"
#include "schedules/tiling/plan/validator.h"
#include "schedules/tiling/planner.h"
#include "support/words.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

std::string stored(const std::string &name) {
    return read_file(source_path("tests/data/stored/" + name));
}

TEST(StoredFiles, OfVersionOneStillOpen) {
    const std::vector<StoredPlan> plans = parse_plan_file(stored("plans-1.json"));
    ASSERT_EQ(plans.size(), 2);
    EXPECT_TRUE(is_valid(plans[0].problem, plans[0].plan) && is_valid(plans[1].problem, plans[1].plan));
    const TuningRecords records = parse_tuning_records(stored("tuning-1.jsonl"), avx2_machine());
    EXPECT_EQ(records.plans.size(), 1);
    EXPECT_TRUE(records.skipped.empty());
    EXPECT_EQ(parse_baseline(stored("baseline-1.json")).kernels.size(), 2);
}

// Each line is what `plan --json` printed for one problem, so it holds a machine file too.
TEST(StoredFiles, OfEachKindOfPlanMeanWhatTheyDid) {
    const std::string text = stored("plans-of-each-kind-1.jsonl");
    std::set<std::pair<size_t, std::string_view>> kinds;
    for (const std::string_view line : split(trimmed(text), "\n")) {
        const auto written = nlohmann::ordered_json::parse(line);
        const auto machine = std::get<CpuMachine>(parse_machine(written["machine"].dump(), avx2_machine(7)));
        const nlohmann::ordered_json described = to_json(Machine(machine));
        for (const auto &field : written["machine"].items()) {
            EXPECT_EQ(described.at(field.key()), field.value());
        }

        PlanOptions options;
        options.schedule = Schedule::file;
        options.stored = parse_plan_file(line);
        Plan plan = make_plan(parse_problem(written["problem"].get<std::string>()), machine, options);
        plan.schedule = written["plan"]["schedule"];
        nlohmann::ordered_json again = to_json(plan);
        EXPECT_EQ(again.erase("tactics"), plan.algorithm_name() == "gather" ? 0 : 1);  // The file had none.
        if (again.contains("block")) {
            EXPECT_FALSE(again["block"].value("prefetch_tensors", false));  // Nor had it this.
            again["block"].erase("prefetch_tensors");
        }
        EXPECT_EQ(again, written["plan"]);
        kinds.emplace(plan.index(), plan.algorithm_name());
    }
    EXPECT_EQ(kinds.size(), 8);  // Four algorithms for a convolution, three for a weight gradient, and a pad.
}

TEST(StoredFiles, ALonePlanServesAnyProblemThatItIsValidFor) {
    const Problem forward = parse_problem("conv input=1x4x6x6 weight=4x4x3x3");
    PlanOptions options;
    options.stored = {{forward, make_plan(forward, avx2_machine())}};
    options.schedule = Schedule::file;
    const auto refusal = [&](const char *text) {
        return refusal_of([&] { make_plan(parse_problem(text), avx2_machine(), options); });
    };
    EXPECT_EQ(refusal("conv input=2x4x6x6 weight=4x4x3x3 bias=true"), "accepted");
    EXPECT_TRUE(
        contains(refusal("conv_grad_weight input=1x4x6x6 weight=4x4x3x3"), "a plan for a weight gradient"));
    EXPECT_TRUE(contains(refusal("max_pool input=1x4x6x6 kernel=2"), "is not for max_pool"));
}

TEST(PlanJson, RoundTripsEveryPlanAndItsNeighbours) {
    Dice dice(5);
    for (int i = 0; i < 100; ++i) {
        const Problem problem = random_problem(dice, {.has_dynamic_sizes = true});
        const Plan planned = make_plan(problem, avx2_machine());
        std::vector<Plan> plans = neighbours(problem, planned);
        plans.insert(plans.end(),
                     {planned, make_plain_plan(problem, avx2_machine()), DefinitionPlan{NaivePlan{}}});
        for (Plan &plan : plans) {
            plan.schedule.clear();
            ASSERT_TRUE(plan_from_json(to_json(plan), problem) == plan) << to_text(problem);
        }
    }
}

TEST(PlanJson, NamesTheFieldsInWhichTwoPlansDiffer) {
    ConvolutionPlan other;
    other.tile.m = 6;
    other.block.order = Order::n_first;
    EXPECT_EQ(differences(other, ConvolutionPlan{}),
              (std::vector<std::string>{"block.order=n_first", "tile.m=6"}));
}

TEST(PlanJson, RefusalsNameTheField) {
    const auto refusal = [](const std::string &pointer, const nlohmann::json &value) {
        nlohmann::json file = nlohmann::json::parse(stored("plans-1.json"))["problems"][0];
        file[nlohmann::json::json_pointer(pointer)] = value;
        return refusal_of([&] { parse_plan_file(file.dump()); });
    };
    EXPECT_TRUE(contains(refusal("/plan/tile/m", 0), "tile.m=0: must be a whole number from 1"));
    EXPECT_TRUE(contains(refusal("/plan/task/row", 2), "did you mean 'task.rows'?"));
    EXPECT_TRUE(contains(refusal("/plan/block/order", 1), "block.order=1: must be a string"));
    EXPECT_TRUE(contains(refusal("/plan/tactics/skip_padded_rows", true),
                         "'tactics.skip_padded_columns' is missing"));
    EXPECT_TRUE(contains(refusal("/plan/algorithm", "swep"), "did you mean 'sweep'?"));
    EXPECT_TRUE(contains(refusal("/plan", 3), "'algorithm' is missing"));
    EXPECT_TRUE(contains(refusal("/version", 2), "version=2"));
}

TEST(TuningRecords, AreKeyedByMachineAndTheLastWins) {
    const Problem problem = parse_problem("conv input=1x8x20x20 weight=8x8x3x3");
    const Plan first = make_plan(problem, avx2_machine());
    const Plan second = neighbours(problem, first).front();
    Plan stale = first;
    std::get<ConvolutionPlan>(stale).task.patch.rows = 99;
    const auto line = [&](const Plan &plan, const CpuMachine &machine) {
        return tuning_record({problem, plan}, machine, 1, 2) + "\r\n";
    };
    const std::string text = line(first, avx2_machine()) + "<<<<<<<\n\n" + line(second, avx2_machine()) +
                             line(first, avx2_machine(4)) + line(first, assorted_machines()[1]) +
                             line(stale, avx2_machine()) + "{\"version\": 2}";
    const TuningRecords records = parse_tuning_records(text, avx2_machine());
    ASSERT_EQ(records.plans.size(), 1);
    EXPECT_EQ(to_json(records.plans[0].plan)["task"], to_json(second)["task"]);
    ASSERT_EQ(records.skipped.size(), 3);
    EXPECT_TRUE(contains(records.skipped[0], "2: not JSON"));
    EXPECT_TRUE(contains(records.skipped[1], "7: the plan is invalid"));
    EXPECT_TRUE(contains(records.skipped[2], "8: version=2"));
}

TEST(Shrinking, KeepsOnlyWhatTheFaultNeeds) {
    const Problem drawn = parse_problem(
        "conv input=3x12x9x?31 weight=20x12x3x5 stride=2,3 padding=2 bias=true dtype=f16 layout=ascend");
    const auto fails = [](const Problem &problem) {
        const auto &op = problem.get<Convolution>();
        return op.dtype == DataType::f16 && op.stride.back() > 2 && op.weight[0] > 6;
    };
    EXPECT_EQ(to_text(shrunk(drawn, fails)), "conv input=1x1x1 weight=7x1x1 stride=3 dtype=f16");
}

}  // namespace
}  // namespace tilewright
