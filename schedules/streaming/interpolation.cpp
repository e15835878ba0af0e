// The pipelines of `grid_sample` and `resample`: their definitions between the tensors' types, and one
// schedule for both.
#include "generators/interpolation.h"

#include "generators/elements.h"
#include "schedules/streaming/streaming_pipeline.h"

namespace tilewright {
namespace {

//   parallel for task:
//     for each block of positions and rows:
//       make the table of its taps               in vectors of positions
//       for each row, position and inner index:  in vectors of one of the last two
//         add up the taps in registers
GeneratedPipeline generate_from_table(const Interpolation &problem, const InterpolationPlan &plan,
                                      const StreamingPipeline &pipeline, TapTable table,
                                      const Halide::Target &target) {
    using Halide::Var;
    constexpr int64_t most_unrolled_taps = 16;
    constexpr auto guard = Halide::TailStrategy::GuardWithIf;
    const Interpolation::Extents extents = problem.extents();
    Halide::Func total = interpolated(pipeline.in_f32(0), table.taps, extents);
    const std::vector<Var> x = total.args();
    Halide::Func output("output");
    output(x) = from_f32(total(x), problem.dtype, target);

    const Var &inner = x[0];
    const Var &position = x[1];
    const Var &row = x[2];
    const Var &image = x[3];
    const Var &along = plan.gathers ? position : inner;
    const Size length = plan.gathers ? extents.positions : extents.inner;
    const Var lane("lane");
    const Var block("block");
    const Var row_block("row_block");
    output.split(position, block, position, i32(plan.positions), tail_for(extents.positions))
        .split(row, row_block, row, i32(plan.rows), guard)
        .split(along, along, lane, i32(plan.lanes), tail_for(length))
        .reorder(lane, inner, position, row, block, row_block, image)
        .vectorize(lane)
        .never_partition_all();
    if (!length.is_known()) {
        output.partition(along, Halide::Partition::Auto);
    }
    run_in_tasks(output, {block, row_block, image}, plan.steps(extents), plan.task);

    total.compute_at(output, inner)
        .bound_storage(along, i32(plan.lanes))
        .vectorize(along, i32(plan.lanes), guard);
    const Halide::RVar tap = total.rvars().front();
    total.update()
        .split(along, along, lane, i32(plan.lanes), guard)
        .reorder(lane, tap, along)
        .vectorize(lane);
    if (extents.taps.is_known() && extents.taps <= most_unrolled_taps) {
        total.update().unroll(tap);
    }

    for (Halide::Func &stage : table.stages) {
        const Var own = stage.args().front();
        stage.compute_at(output, block)
            .bound_storage(own, i32(plan.positions))
            .vectorize(own, i32(plan.table_lanes), tail_for(extents.positions));
        if (stage.has_update_definition()) {
            stage.update().vectorize(own, i32(plan.table_lanes), guard);
        }
    }
    return pipeline.compile(output);
}

}  // namespace

GeneratedPipeline generate_interpolation(const GridSample &problem, const InterpolationPlan &plan,
                                         const PipelineRequest &request) {
    const StreamingPipeline pipeline(request);
    return generate_from_table(problem, plan, pipeline, taps_of(problem, pipeline.named("grid")),
                               request.target);
}

GeneratedPipeline generate_interpolation(const Resample &problem, const InterpolationPlan &plan,
                                         const PipelineRequest &request) {
    return generate_from_table(problem, plan, StreamingPipeline(request), taps_of(problem), request.target);
}

}  // namespace tilewright
