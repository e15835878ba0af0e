// The pipeline of a recurrent op. Halide's Funcs cannot depend on each other in a circle, so the pipeline is
// one time step of one task. The runtime calls it for each in turn, and gives it the output as an input too.
#include "schedules/recurrent.h"

#include "generators/ieee.h"
#include "generators/recurrent.h"
#include "problem/dynamic.h"
#include "schedules/streaming/streaming_pipeline.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Var;

//   copy the task's state
//   if a GRU resets first, do as below for its reset gate alone
//   for each vector of units:
//     for each tile of them:
//       for k, by vectors:
//         add to the partial sums of each gate, unit and sequence     unrolled
//       store them
//     add up the lanes of each sum, for a vector of units at once
//     for each sequence: apply the gates, and store the state
class RecurrentPipeline {
public:
    RecurrentPipeline(const Recurrent &problem, const RecurrentPlan &plan, const PipelineRequest &request)
        : problem_(problem),
          plan_(plan),
          pipeline_(request),
          units_(i32(problem.units())),
          lanes_(i32(plan.lanes)),
          vectors_(i32(ceil_div(problem.units(), plan.lanes))) {
        const SizeOf size(problem);
        const Expr length = i32(size(problem.input[1]));
        const Expr task = call_ / length;
        const int directions = i32(problem.directions());
        turn_ = call_ % length;
        direction_ = task % directions;
        const Expr is_reversed = direction_ == (problem.direction == Recurrent::reverse ? 0 : 1);
        const auto time_of = [&](const Expr &turn) {
            return clamp(select(is_reversed, length - 1 - turn, turn), 0, length - 1);
        };
        time_ = time_of(turn_);
        time_before_ = time_of(turn_ - 1);
        first_sequence_ = task / directions * i32(plan.tile.sequences);
        last_sequence_ = i32(size(problem.input[0])) - 1;
    }

    GeneratedPipeline generate() {
        const Func hidden = copy_state();
        Halide::LoopLevel each_vector;
        std::vector<Func> products(problem_.gates(), product(hidden, each_vector));
        if (problem_.resets_first) {
            products.back() = product(reset_values(hidden), each_vector);
        }

        Func next("next_state");
        next(lane_, sequence_, vector_) = next_state(problem_, unit_inputs(products));
        const RDom r(0, lanes_, 0, i32(problem_.parts()), 0, i32(plan_.tile.sequences), 0, vectors_,
                     "stored");
        const Halide::Tuple parts = problem_.parts() == 1 ? Halide::Tuple(Expr(next(r.x, r.z, r.w)))
                                                          : Halide::Tuple(next(r.x, r.z, r.w));
        Expr value = ieee::choose(r.y == 0, parts.as_vector().front(), parts.as_vector().back());
        if (problem_.is_masked) {
            const Expr goes_on = pipeline_.named("mask")(time_, in_batch(r.z)) != 0;
            value = ieee::choose(goes_on, value, state_(unit_at(r.x, r.w), r.y, r.z));
        }
        Func output("output");
        output(loop_variables(5)) = Halide::undef<float>();
        output(unit_at(r.x, r.w), direction_, r.y, time_, in_batch(r.z)) = value;

        output.update().allow_race_conditions().vectorize(r.x).unroll(r.y).never_partition_all();
        next.compute_at(output, r.z).vectorize(lane_);
        each_vector.set({output, r.w});
        return pipeline_.compile(output, {call_});
    }

private:
    // The last task may lack some sequences, and then repeats its last.
    Expr in_batch(const Expr &own) const { return clamp(first_sequence_ + own, 0, last_sequence_); }

    // Every other time step goes through the vectors backwards. So where the weights are more than a cache
    // holds, it starts with those that are still there. The last vector moves back to end with the units.
    Expr unit_at(const Expr &lane, const Expr &vector) const {
        return min(select(turn_ % 2 == 0, vector, vectors_ - 1 - vector) * lanes_, units_ - lanes_) + lane;
    }

    // Returns the hidden values, as a Func of (unit, sequence).
    Func copy_state() {
        const Var part("part");
        const Expr sequence = in_batch(sequence_);
        state_(unit_, part, sequence_) =
            ieee::choose(turn_ == 0, pipeline_.named("initial")(unit_, direction_, part, sequence),
                         pipeline_.named("earlier")(unit_, direction_, part, time_before_, sequence));
        state_.compute_root().vectorize(unit_, lanes_, Halide::TailStrategy::ShiftInwards);
        Func hidden("hidden");
        hidden(unit_, sequence_) = state_(unit_, 0, sequence_);
        return hidden;
    }

    // `products` has the Func that holds each gate's.
    UnitInputs unit_inputs(const std::vector<Func> &products) const {
        const Expr unit = unit_at(lane_, vector_);
        return {
            .input = [=, this](int gate) -> Expr {
                return pipeline_.named("input")(unit, gate, direction_, time_, in_batch(sequence_));
            },
            .product = [=, this](int gate) -> Expr {
                return products[gate](lane_, gate, sequence_, vector_);
            },
            .peephole = [=, this](int gate) -> Expr {
                return pipeline_.named("peepholes")(unit, gate, direction_);
            },
            .hidden = state_(unit, 0, sequence_),
            .cell = state_(unit, 1, sequence_),
        };
    }

    Func reset_values(const Func &hidden) const {
        Halide::LoopLevel each_vector;
        const Func sums = product(hidden, each_vector);
        Func by_vectors("reset_vector");
        by_vectors(lane_, sequence_, vector_) = reset_hidden(problem_, unit_inputs({sums}));
        const RDom r(0, lanes_, 0, i32(plan_.tile.sequences), 0, vectors_, "reset");
        Func values("reset_values");
        values(unit_, sequence_) = Halide::undef<float>();
        values(unit_at(r.x, r.z), r.y) = by_vectors(r.x, r.y, r.z);
        values.compute_root().update().allow_race_conditions().vectorize(r.x).never_partition_all();
        each_vector.set({values, r.z});
        return values;
    }

    // It gives a Func of (lane, gate, sequence, vector), of which only the gates that are read are computed.
    // A row's last vector along K moves back to end with the row, and leaves out the lanes that others cover.
    Func product(const Func &values, const Halide::LoopLevel &level) const {
        const int k_lanes = i32(plan_.tile.k_lanes);
        const int rest = units_ % k_lanes;
        const Var k_lane("k_lane");
        const Var gate("gate");
        const Expr unit = unit_at(lane_, vector_);
        const auto term = [&](const Expr &k) {
            return pipeline_.named("hidden_weight")(k, unit, gate, direction_) * values(k, sequence_);
        };
        const RDom k(0, units_ / k_lanes, "k");
        Func partial("partial_sums");
        partial(k_lane, lane_, gate, sequence_, vector_) =
            rest == 0 ? Expr(0.0F)
                      : ieee::choose(k_lane >= k_lanes - rest, term(units_ - k_lanes + k_lane), 0.0F);
        partial(k_lane, lane_, gate, sequence_, vector_) += term(k * k_lanes + k_lane);
        const RDom across(0, k_lanes, "across");
        Func sums("sums");
        sums(lane_, gate, sequence_, vector_) = pipeline_.named("hidden_bias")(unit, gate, direction_);
        sums(lane_, gate, sequence_, vector_) += partial(across, lane_, gate, sequence_, vector_);

        const Var tile("tile");
        const auto unroll_tile = [&](Halide::Stage stage) {
            stage.unroll(sequence_).unroll(lane_).unroll(gate);
        };
        sums.compute_at(level).vectorize(lane_);
        sums.update().reorder(across.x, lane_).atomic().vectorize(across.x).vectorize(lane_);
        Func stored = partial.in();
        unroll_tile(stored.compute_at(level)
                        .split(lane_, tile, lane_, i32(plan_.tile.units), Halide::TailStrategy::RoundUp)
                        .reorder(k_lane, sequence_, lane_, gate, tile)
                        .vectorize(k_lane));
        unroll_tile(
            partial.compute_at(stored, tile).store_in(Halide::MemoryType::Register).vectorize(k_lane));
        unroll_tile(partial.update().reorder(k_lane, sequence_, lane_, gate, k.x).vectorize(k_lane));
        return sums;
    }

    const Recurrent &problem_;
    RecurrentPlan plan_;
    StreamingPipeline pipeline_;
    int units_, lanes_, vectors_;

    Halide::Param<int> call_{"call"};
    Expr turn_;  // How many time steps the task has done.
    Expr direction_, time_, time_before_, first_sequence_, last_sequence_;

    Var unit_{"unit"}, lane_{"lane"}, vector_{"vector"}, sequence_{"sequence"};
    Func state_{"state"};
};

}  // namespace

GeneratedPipeline generate_recurrent(const Recurrent &problem, const RecurrentPlan &plan,
                                     const PipelineRequest &request) {
    return RecurrentPipeline(problem, plan, request).generate();
}

}  // namespace tilewright
