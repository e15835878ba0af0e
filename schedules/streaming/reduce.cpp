// A reduction's folds, in the columns, rows and parts of reduce_geometry.h, and their schedule.
#include "generators/reduce.h"

#include "generators/elements.h"
#include "generators/ieee.h"
#include "schedules/streaming/streaming_pipeline.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/reduce_geometry.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Tuple;
using Halide::Var;

// `k` stands for the kept loops. Their first counts outputs in `total`, and columns in the others.
struct FoldStages {
    Func running;  // (lane, k..., part): its update folds the rows.
    Halide::RDom rows;
    std::vector<Func> halves;  // (lane, k..., part): each has half as many lanes as the one before.
    Func partial;              // (k..., part)
    Func total;                // (k...): its update, if it has one, folds an output's columns and parts.
};

FoldState state_of(const Halide::FuncRef &call) {
    return call.size() == 1 ? FoldState{call} : Tuple(call).as_vector();
}

//   parallel for part, for the outer kept loops:      only with parts
//     partial = fold of the part's rows
//   parallel for task:
//     for block of outputs:
//       partial = fold of all rows                    only without parts
//       total = fold of the partial states
//       finish the outputs, and store them
//
// where a fold of rows is
//
//   for vector of columns, or for each column if the lanes hold elements:
//     for row: running = combine(running, element)    in registers
//     combine the two halves of the lanes, until one is left, if they hold elements
//
// A fold that finds the centre comes first, with the same loops.
class ReducePipeline {
public:
    ReducePipeline(const Reduce &problem, const ReducePlan &plan, const PipelineRequest &request)
        : reduce_(problem),
          g_(problem, plan),
          target_(request.target),
          pipeline_(request),
          input_(problem.is_exact() ? pipeline_.as_value(0) : pipeline_.in_f32(0)),
          k_(loop_variables(g_.kept.size())) {}

    GeneratedPipeline generate() {
        const ReduceDefinition definition = definition_of(reduce_);
        std::vector<FoldStages> folds;
        Func centre("centre");
        if (definition.centre == Centre::maximum) {
            folds.push_back(define_fold(maximum_fold(), {}));
            centre(k_) = folds.front().total(k_);
        } else {
            std::vector<Expr> first = kept_at(k_[0] * i32(g_.share));
            first.resize(input_.dimensions(), 0);
            centre(k_) = input_(first);
        }
        folds.push_back(define_fold(definition.fold, centre(kept_at(k_[0] / i32(g_.share)))));

        FoldState outputs = definition.finish(state_of(folds.back().total(k_)), centre(k_), i32(g_.count));
        for (Expr &value : outputs) {
            value = from_value(value, reduce_.output_type, target_);
        }
        output_(k_) = Tuple(outputs);

        schedule_output();
        for (FoldStages &fold : folds) {
            schedule_rows(fold);
            schedule_total(fold, &fold != &folds.back());
        }
        return pipeline_.compile(output_);
    }

private:
    bool holds_elements() const { return g_.plan.lanes_hold == Lanes::elements; }
    int lanes() const { return i32(g_.plan.lanes); }
    Expr row_fills_lanes() const { return i32(g_.reduced.front().extent) >= i32(g_.row_lanes()); }

    std::vector<Expr> kept_at(const Expr &first) const {
        std::vector<Expr> at(k_.begin(), k_.end());
        at.front() = first;
        return at;
    }

    std::vector<Expr> in_part(const Expr &first, const Expr &part) const {
        std::vector<Expr> at = kept_at(first);
        at.push_back(part);
        return at;
    }

    std::vector<Expr> in_lane(const Expr &lane) const {
        std::vector<Expr> at = in_part(k_[0], part_);
        at.insert(at.begin(), lane);
        return at;
    }

    // The step that each reduced loop is at.
    std::vector<Expr> define_rows(Halide::RDom &rows) const {
        const size_t parted = g_.parted_loop();
        Halide::Region region;
        for (size_t loop = 0; loop < g_.reduced.size(); ++loop) {
            const bool is_cut = g_.plan.has_parts && loop == parted;
            region.emplace_back(0, is_cut ? i32(g_.plan.part_steps) : i32(g_.row_steps(loop)));
        }
        rows = Halide::RDom(region, "row");
        std::vector<Expr> steps(region.size());
        for (int loop = 0; loop < rows.dimensions(); ++loop) {
            steps[loop] = rows[loop];
        }
        if (g_.plan.has_parts) {
            const Expr step = part_ * i32(g_.plan.part_steps) + steps[parted];
            rows.where(step < i32(g_.row_steps(parted)));
            steps[parted] = Halide::unsafe_promise_clamped(step, 0, i32(g_.row_steps(parted)) - 1);
        }
        return steps;
    }

    // A row's last vector moves back to end with it, and the lanes that it repeats count for nothing. Only a
    // dynamic row can be shorter than a vector.
    FoldState element_state(const Fold &fold, std::vector<Expr> steps, const Expr &centre) const {
        Expr is_new = Halide::Internal::const_true();
        if (holds_elements()) {
            const Size length = g_.reduced.front().extent;
            const Expr first = steps[0] * lanes();
            steps[0] = first + lane_;
            if (may_be(length % lanes())) {
                const Expr moved = min(first, i32(length) - lanes()) + lane_;
                is_new = moved >= first;
                steps[0] = select(row_fills_lanes(), moved, max(moved, 0));
                steps[0] = Halide::unsafe_promise_clamped(steps[0], 0, i32(length) - 1);
            }
        }
        std::vector<Expr> at = kept_at(k_[0]);
        at.insert(at.end(), steps.begin(), steps.end());
        FoldState state = fold.of_element(input_(at), centre, steps[0]);
        for (size_t i = 0; i < state.size(); ++i) {
            state[i] = ieee::choose(is_new, state[i], fold.empty[i]);
        }
        return state;
    }

    FoldStages define_fold(const Fold &fold, const Expr &centre) const {
        FoldStages s = {Func("running"), {}, {}, Func("partial"), Func("total")};
        const std::vector<Expr> own = in_lane(lane_);
        s.running(own) = Tuple(fold.empty);
        const FoldState element = element_state(fold, define_rows(s.rows), centre);
        s.running(own) = Tuple(fold.combine(state_of(s.running(own)), element));

        Func narrowest = s.running;
        for (int half = i32(g_.row_lanes()) / 2; half > 0; half /= 2) {
            Func &next = s.halves.emplace_back("half");
            next(own) =
                Tuple(fold.combine(state_of(narrowest(own)), state_of(narrowest(in_lane(lane_ + half)))));
            narrowest = next;
        }
        s.partial(in_part(k_[0], part_)) = Tuple(state_of(narrowest(in_lane(0))));

        if (g_.share.is(1) && !g_.plan.has_parts) {
            s.total(k_) = Tuple(state_of(s.partial(in_part(k_[0], 0))));
        } else {
            const Halide::RDom r({{0, i32(g_.share)}, {0, i32(g_.parts())}}, "piece");
            s.total(k_) = Tuple(fold.empty);
            s.total(k_) = Tuple(fold.combine(state_of(s.total(k_)),
                                             state_of(s.partial(in_part(k_[0] * i32(g_.share) + r.x, r.y)))));
        }
        return s;
    }

    // The outputs of a block are finished in vectors that are no wider than the block.
    int output_lanes() const {
        return i32(
            widest_vector(g_.plan.block, g_.plan.lanes == 1 ? 1 : target_.natural_vector_size<float>()));
    }

    void schedule_output() {
        const Halide::TailStrategy tail = tail_for(g_.kept.front().extent);
        const Var in_block("in_block");
        output_.split(k_[0], k_[0], in_block, i32(g_.plan.block), tail)
            .vectorize(in_block, output_lanes(), tail)
            .never_partition_all();
        run_in_tasks(output_, k_, g_.kept_steps(), g_.plan.task);
    }

    void schedule_rows(FoldStages &s) const {
        constexpr int64_t most_unrolled_rows = 4;
        const Halide::TailStrategy guard = Halide::TailStrategy::GuardWithIf;
        const Var tile("tile");
        const Var in_tile("in_tile");
        const int columns = holds_elements() ? 1 : lanes();
        s.partial.split(k_[0], tile, in_tile, columns, tail_for(g_.columns())).vectorize(in_tile);

        s.running.compute_at(s.partial, tile)
            .bound(lane_, 0, i32(g_.row_lanes()))
            .bound_storage(k_[0], columns);
        Halide::Stage folding = s.running.update();
        for (Halide::Stage stage : {Halide::Stage(s.running), folding}) {
            stage.split(k_[0], tile, in_tile, columns, guard).vectorize(holds_elements() ? lane_ : in_tile);
        }
        std::vector<Halide::VarOrRVar> order = {lane_, in_tile};
        for (int loop = 0; loop < s.rows.dimensions(); ++loop) {
            order.emplace_back(s.rows[loop]);
        }
        order.emplace_back(tile);
        folding.reorder(order);
        if (!g_.plan.has_parts && surely(at_most(g_.row_steps(0), most_unrolled_rows))) {
            folding.unroll(s.rows[0]);
        }
        if (!g_.reduced.front().extent.is_known() && holds_elements()) {
            folding.specialize(row_fills_lanes());
        }
        for (Func &half : s.halves) {
            half.compute_at(s.partial, tile).vectorize(lane_);
        }

        if (!g_.plan.has_parts) {
            s.partial.compute_at(output_, k_[0]).bound_storage(k_[0], i32(g_.plan.block * g_.share));
            return;
        }
        std::vector<Var> outer(k_.begin() + 1, k_.end());
        outer.push_back(part_);
        const Var task = holds_elements() ? tile : outer.front();
        for (size_t i = holds_elements() ? 0 : 1; i < outer.size(); ++i) {
            s.partial.fuse(task, outer[i], task);
        }
        s.partial.compute_root().parallel(task);
    }

    // With parts, every task of the second fold needs the centres, so they are all found beforehand.
    void schedule_total(FoldStages &s, bool is_centre) const {
        if (!s.total.has_update_definition()) {
            return;
        }
        if (is_centre && g_.plan.has_parts) {
            s.total.compute_root();
        } else {
            s.total.compute_at(output_, k_[0]).bound_storage(k_[0], i32(g_.plan.block));
        }
        s.total.update().vectorize(k_[0], g_.share.is(1) ? output_lanes() : 1,
                                   Halide::TailStrategy::GuardWithIf);
    }

    const Reduce &reduce_;
    ReduceGeometry g_;
    Halide::Target target_;
    StreamingPipeline pipeline_;
    Func input_;
    std::vector<Var> k_;
    Var lane_{"lane"}, part_{"part"};
    Func output_{"output"};
};

}  // namespace

GeneratedPipeline generate_reduce(const Reduce &problem, const ReducePlan &plan,
                                  const PipelineRequest &request) {
    return ReducePipeline(problem, plan, request).generate();
}

}  // namespace tilewright
