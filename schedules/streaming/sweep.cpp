// The pipelines of an elementwise chain and of a pool: their definitions between the tensors' types, and one
// schedule for both.
#include "generators/chain.h"
#include "generators/elements.h"
#include "generators/elementwise.h"
#include "generators/pool.h"
#include "schedules/streaming/streaming_pipeline.h"
#include "schedules/tiling/plan/loop_nest.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Var;

//   parallel for task:
//     for the task's outer loops, down to the vector loop:
//       transpose a square of the input         if the plan does that
//       for each short inner loop, or each row of the square:   unrolled
//         fold the taps in registers            a pool only
//         store one vector
class Sweep {
public:
    Sweep(const Streaming &problem, const SweepPlan &plan, const PipelineRequest &request)
        : problem_(problem),
          plan_(plan),
          target_(request.target),
          pipeline_(request),
          loops_(loop_nest(problem)),
          x_(loop_variables(loops_.size())) {}

    GeneratedPipeline generate(const Elementwise &elementwise) {
        const Func source = define_chain(elementwise);
        schedule_output();
        if (plan_.transposed_loop != 0) {
            transpose(source);
        }
        return pipeline_.compile(output_);
    }

    GeneratedPipeline generate(const Pool &pool) {
        const PoolStages stages = define_pool(pool);
        schedule_output();
        schedule_taps(stages);
        return pipeline_.compile(output_);
    }

private:
    // It returns the input, as the output's coordinates see it.
    Func define_chain(const Elementwise &elementwise) {
        const bool copies_bits =
            elementwise.only_moves() && converts_by_bits(problem_.dtype, elementwise.output_type);

        size_t next_operand = 1;
        Func indices("indices_i32");
        if (std::ranges::count(elementwise.map, MapKind::gather, &AxisMap::kind) > 0) {
            indices(x_[0]) = Halide::reinterpret<int>(pipeline_.stored(next_operand++)(x_[0]));
        }
        std::vector<Expr> operands(elementwise.chain.operands.size());
        std::ranges::generate(operands, [&]() -> Expr { return pipeline_.as_value(next_operand++)(x_); });
        std::vector<MappedAxis> axes;
        axes.reserve(loops_.size());
        for (const Loop &loop : loops_) {
            axes.push_back({loop.map, loop.input_extent});
        }

        const Func input = copies_bits ? pipeline_.stored(0)
                           : elementwise.chain.has_integer_steps() && !elementwise.blends()
                               ? pipeline_.as_value(0)
                               : pipeline_.in_f32(0);
        Func source("source");
        source(x_) = mapped(input, axes, indices)(x_);
        output_(x_) = copies_bits ? converted_bits(source(x_), problem_.dtype, elementwise.output_type)
                                  : apply_and_store(elementwise.chain, source(x_), operands,
                                                    problem_.output_type, target_);
        return source;
    }

    PoolStages define_pool(const Pool &problem) {
        std::vector<PooledAxis> axes;
        axes.reserve(loops_.size());
        for (const Loop &loop : loops_) {
            axes.push_back({loop.window, loop.input_extent});
        }
        const PoolStages pool =
            pooled(problem.selects_bytes() ? pipeline_.as_value(0) : pipeline_.in_f32(0), axes, problem);
        output_(x_) = from_value(pool.output(x_), problem_.output_type, target_);
        return pool;
    }

    const Var &vector_loop() const { return x_[plan_.vector_loop]; }

    void schedule_output() {
        std::vector<Halide::VarOrRVar> order = {lane_};
        output_
            .split(vector_loop(), vector_loop(), lane_, i32(plan_.lanes),
                   tail_for(loops_[plan_.vector_loop].extent))
            .vectorize(lane_);
        if (plan_.transposed_loop != 0) {
            const Var &rows = x_[plan_.transposed_loop];
            output_.split(rows, rows, row_, i32(plan_.lanes), Halide::TailStrategy::ShiftInwards);
            order.emplace_back(row_);
        }
        order.insert(order.end(), x_.begin(), x_.end());
        output_.reorder(order).never_partition_all();
        for (int64_t inner = 0; inner < plan_.vector_loop; ++inner) {
            output_.bound(x_[inner], 0, i32(loops_[inner].extent)).unroll(x_[inner]);
        }

        // Only the vectors at a row's ends need masks, or meet a pool's padding along the lanes.
        const Loop &along = loops_[plan_.vector_loop];
        if (!along.extent.is_known() || along.window != Window{}) {
            output_.partition(vector_loop(), Halide::Partition::Auto);
        }
        run_in_tasks(output_, x_, sweep_steps(loops_, plan_), plan_.task);
    }

    // The peepholes turn the second stage, which loads a whole square and stores it the other way, into
    // shuffles.
    void transpose(Func source) const {
        const Var &along_input = x_[plan_.transposed_loop];
        const Var &along_output = x_[0];
        source.compute_at(output_, along_output)
            .reorder_storage(along_input, along_output)
            .reorder(along_input, along_output)
            .vectorize(along_input)
            .unroll(along_output);
        source.in().compute_at(output_, along_output).vectorize(along_output).vectorize(along_input);
    }

    void schedule_taps(PoolStages pool) const {
        constexpr int64_t most_unrolled_taps = 27;
        const Halide::TailStrategy guard = Halide::TailStrategy::GuardWithIf;
        std::vector<Halide::VarOrRVar> order = {lane_};
        pool.total.compute_at(output_, x_[0])
            .bound_storage(vector_loop(), i32(plan_.lanes))
            .vectorize(vector_loop(), i32(plan_.lanes), guard);
        Halide::Stage folding = pool.total.update();
        folding.split(vector_loop(), vector_loop(), lane_, i32(plan_.lanes), guard).vectorize(lane_);
        int64_t unrolled = 1;
        for (int i = 0; i < pool.taps.dimensions(); ++i) {
            order.emplace_back(pool.taps[i]);
            if (unrolled *= loops_[i].window.kernel; unrolled <= most_unrolled_taps) {
                folding.unroll(pool.taps[i]);
            }
        }
        order.emplace_back(vector_loop());
        folding.reorder(order);
    }

    const Streaming &problem_;
    SweepPlan plan_;
    Halide::Target target_;
    StreamingPipeline pipeline_;
    std::vector<Loop> loops_;
    std::vector<Var> x_;
    Var lane_{"lane"}, row_{"row"};
    Func output_{"output"};
};

}  // namespace

GeneratedPipeline generate_sweep(const Elementwise &problem, const SweepPlan &plan,
                                 const PipelineRequest &request) {
    return Sweep(problem, plan, request).generate(problem);
}

GeneratedPipeline generate_sweep(const Pool &problem, const SweepPlan &plan, const PipelineRequest &request) {
    return Sweep(problem, plan, request).generate(problem);
}

}  // namespace tilewright
