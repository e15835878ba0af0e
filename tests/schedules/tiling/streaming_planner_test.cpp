// The loops and the plans of the streaming ops.
#include "harness/check/random_problem.h"
#include "problem/text.h"
#include "schedules/tiling/io/explain.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/plan/reduce_geometry.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

Shape loop_extents(const char *text) {
    Shape extents;
    const Problem problem = parse_problem(text);
    for (const Loop &loop : loop_nest(problem.get<Streaming>())) {
        extents.push_back(loop.typical_extent);
    }
    return extents;
}

template <typename Kind>
Kind planned_for(const char *text) {
    return std::get<Kind>(make_plan(parse_problem(text), avx2_machine()));
}

TEST(LoopNests, MergeTheAxesThatEveryTensorRunsThroughEvenly) {
    EXPECT_EQ(loop_extents("elementwise input=2x3x4x5 steps=add(full)"), (Shape{120}));
    EXPECT_EQ(loop_extents("elementwise input=2x3x4x5 steps=add(channel)"), (Shape{20, 3, 2}));
    EXPECT_EQ(loop_extents("elementwise input=?2x3x?4x?5 steps=add(channel) layout=channels_last"),
              (Shape{3, 40}));
    EXPECT_EQ(loop_extents("reduce input=1x3x4x5 axes=2,3 kind=sum layout=channels_last"), (Shape{3, 20}));
}

TEST(StreamingPlans, RunVectorsAlongWhatIsContiguous) {
    EXPECT_EQ(planned_for<SweepPlan>("elementwise input=64x64 input_strides=1,64").transposed_loop, 1);
    EXPECT_EQ(planned_for<SweepPlan>("elementwise input=64x3 input_strides=1,64").vector_loop, 1);
    EXPECT_EQ(planned_for<ReducePlan>("reduce input=64x64 axes=0 kind=sum").lanes_hold, Lanes::outputs);
    EXPECT_EQ(planned_for<ReducePlan>("reduce input=64x64 axes=1 kind=sum").lanes_hold, Lanes::elements);
    EXPECT_EQ(planned_for<ReducePlan>("reduce input=64x8x4 axes=0,2 kind=sum").lanes_hold, Lanes::groups);
    EXPECT_TRUE(planned_for<ReducePlan>("reduce input=1000000 axes=0 kind=sum").has_parts);
}

TEST(StreamingPlans, GiveManyCoresTasksInSmallOps) {
    CpuMachine machine = avx2_machine();
    machine.cores = 64;
    const auto mean_of = [&](const std::string &shape) {
        const Problem problem =
            parse_problem("reduce axes=2,3 kind=mean layout=channels_last input=" + shape);
        return ReduceGeometry(problem.get<Reduce>(), std::get<ReducePlan>(make_plan(problem, machine)));
    };
    const ReduceGeometry wide = mean_of("1x672x14x14");
    EXPECT_FALSE(wide.plan.has_parts);
    EXPECT_GE(int64_t{wide.kept_steps().front()} / wide.plan.task.steps, 32);
    EXPECT_GE(int64_t{mean_of("1x32x112x112").parts()}, 32);

    const Plan sweep = make_plan(parse_problem("elementwise input=131072"), machine);
    EXPECT_EQ(std::get<SweepPlan>(sweep).task.steps * std::get<SweepPlan>(sweep).lanes, 131072 / 64);
}

TEST(StreamingPlans, AreValidForAnyProblemAndSurviveAFile) {
    Dice dice(1);
    const std::vector<CpuMachine> machines = assorted_machines();
    for (size_t planned = 0; planned < 500;) {
        const Problem problem =
            random_problem(dice, {.extent = 300, .has_dynamic_sizes = true, .has_network_steps = true});
        if (problem.as<Streaming>() != nullptr) {
            const CpuMachine &machine = machines[planned++ % machines.size()];
            SCOPED_TRACE(to_text(problem));
            const Plan plan = make_plan(problem, machine);
            Plan read = plan_from_json(to_json(plan), problem);
            read.schedule = plan.schedule;
            ASSERT_TRUE(read == plan);
            ASSERT_TRUE(contains(explain(problem, plan, machine), "loops"));
        }
    }
}

TEST(StreamingPlans, AreRefusedWhereTheyDoNotFit) {
    const auto refusal = [](const char *text, const Plan &plan) {
        const Problem problem = parse_problem(text);
        PlanOptions options;
        options.schedule = Schedule::file;
        options.stored = {{problem, plan}};
        return refusal_of([&] { make_plan(problem, avx2_machine(), options); });
    };
    EXPECT_TRUE(contains(refusal("elementwise input=5", SweepPlan{.lanes = 8, .task = {}}),
                         "lanes=8: must be from 1 to 5"));
    EXPECT_TRUE(
        contains(refusal("elementwise input=5", ReducePlan{}), "algorithm=reduce: is not for elementwise"));
    EXPECT_TRUE(contains(refusal("elementwise input=5", ConvolutionPlan{}), "is not for elementwise"));
    EXPECT_TRUE(contains(refusal("pad input=5", SweepPlan{}), "is not for pad"));
}

}  // namespace
}  // namespace tilewright
