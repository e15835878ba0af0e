// The tuned form of attention. It takes a task's queries through one block of keys after another, so that no
// more than a block's scores ever exist.
//
// Every vector's lanes hold queries. So both products broadcast single numbers of the keys and values, which
// may then have any number of channels, and a softmax never has to combine the lanes of a vector.
#include <cfloat>
#include <cmath>

#include "generators/attention.h"
#include "generators/ieee.h"
#include "generators/sizes.h"
#include "generators/transcendental.h"
#include "problem/dynamic.h"
#include "schedules/attention/buffers.h"
#include "schedules/attention/pipelines.h"
#include "schedules/tiling/plan/attention_geometry.h"
#include "schedules/tiling/plan/cutting.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::LoopLevel;
using Halide::RDom;
using Halide::RVar;
using Halide::TailStrategy;
using Halide::Var;
using transcendental::exp_of_negative;

// A NaN score may be passed over here, but it shows in its own exponential.
Expr larger(const Expr &so_far, const Expr &score) {
    return ieee::at_least(score, so_far);
}

// Maxima start from this, and not from -Inf, so that a block that is masked throughout has weights of zero.
constexpr float lowest_maximum = -FLT_MAX;

//   parallel for task:
//     query_panel = the task's queries, scaled and transposed
//     for block of keys:
//       key_panel, value_panel = the block, in f32
//       for tile of queries:
//         scores     = steps(key_panel x query_panel)         a register tile for each few keys
//         block_max  = the greatest score of each query
//         weights    = exp(scores - block_max)
//         block_sums = value_panel x weights                  a register tile for each few channels
//         merge block_max and block_sums into the state
//     output = the state's sums over their denominator, transposed back
class TiledAttention {
public:
    TiledAttention(const Attention &problem, const AttentionPlan &plan, const PipelineRequest &request)
        : problem_(problem), g_(problem, plan), target_(request.target), buffers_(problem, request) {}

    GeneratedPipeline generate() {
        define_panels();
        define_weights();
        define_block_sums();
        define_state();
        define_output();

        schedule_output();
        schedule_queries();
        schedule_state();
        schedule_panels();
        schedule_weights();
        schedule_block_sums();
        return buffers_.compile(output_);
    }

private:
    // A query's state is a column of numbers. Its sums have the rows from zero on, and these come before.
    enum StateRow { old_share = -3, new_share = -2, running_max = -1 };

    int lanes() const { return i32(g_.plan.tile.lanes); }
    int tile_queries() const { return i32(g_.plan.tile.queries); }
    int tile_keys() const { return i32(g_.plan.tile.keys); }
    int tile_channels() const { return i32(g_.plan.tile.channels); }
    Expr block_keys() const { return i32(g_.block_tiles) * tile_keys(); }
    Expr summed_channels() const { return i32(g_.channel_tiles) * tile_channels(); }

    // The channels that are moved as one vector, where the last vector moves back to end with them.
    int run_of(Size channels) const {
        return channels.is_known() ? i32(widest_vector(channels, lanes())) : 1;
    }

    Expr first_own_query(const Expr &tile, const Expr &task) const {
        return (task % g_.tasks_per_matrix * g_.task_tiles + tile) * tile_queries();
    }

    // The last tile moves back to end with the queries. If they do not fill one, it repeats the last.
    Expr fills_a_tile() const { return i32(g_.queries) >= tile_queries(); }
    Expr first_query(const Expr &tile, const Expr &task) const {
        return max(min(first_own_query(tile, task), i32(g_.queries) - tile_queries()), 0);
    }
    Expr query_in_lane() const {
        return select(fills_a_tile(), first_query(tile_, task_) + lane_, min(lane_, i32(g_.queries) - 1));
    }

    // The last block repeats the last key, which changes no maximum. The sums stop short of the repeats.
    Expr key_in_block() const { return min(block_ * block_keys() + j_, i32(g_.keys) - 1); }

    // Any keys beyond these are hidden from all of the task's queries.
    Expr keys_seen() const {
        if (!problem_.is_causal) {
            return i32(g_.keys);
        }
        const Expr past = i32(SizeOf(problem_)(problem_.past));
        const Expr queries = min(first_own_query(i32(g_.task_tiles), task_), i32(g_.queries));
        return min(queries, i32(g_.keys) - past) + past;
    }

    Expr read(size_t tensor, const Expr &row, const Expr &column) const {
        return buffers_.read(tensor, origins_[tensor](task_), row, column);
    }

    void define_panels() {
        for (size_t tensor = 0; tensor <= buffers_.output(); ++tensor) {
            origins_.emplace_back("origin")(task_) = buffers_.origin(tensor, task_ / g_.tasks_per_matrix);
        }
        query_rows_(c_, lane_, tile_, task_) =
            scaled_query(read(Attention::query_operand, query_in_lane(), c_), problem_);
        query_panel_(lane_, c_, tile_, task_) = query_rows_(c_, lane_, tile_, task_);
        key_panel_(c_, j_, block_, task_) = read(Attention::key_operand, key_in_block(), c_);

        value_channel_ = RDom(0, i32(g_.value_channels), "value_channel");
        const RDom spare(0, i32(g_.summed_channels() - g_.value_channels), "spare_channel");
        value_panel_(c_, j_, block_, task_) = Halide::undef<float>();
        value_panel_(value_channel_, j_, block_, task_) =
            read(Attention::value_operand, key_in_block(), value_channel_);
        value_panel_(i32(g_.value_channels) + spare, j_, block_, task_) = 1.0F;
    }

    void define_weights() {
        key_channel_ = RDom(0, i32(g_.key_channels), "key_channel");
        products_(lane_, j_, tile_, block_, task_) +=
            query_panel_(lane_, key_channel_, tile_, task_) * key_panel_(key_channel_, j_, block_, task_);

        std::vector<Expr> operands;
        for (size_t tensor = Attention::first_step_operand; tensor < buffers_.output(); ++tensor) {
            operands.push_back(read(tensor, query_in_lane(), key_in_block()));
        }
        const auto at = [&](const Expr &j) { return std::vector<Expr>{lane_, j, tile_, block_, task_}; };
        scores_(at(j_)) = score_of(products_(at(j_)), operands, query_in_lane(), key_in_block(), problem_);

        // Each key of a tile has a maximum of its own at first, so that they need not wait for each other.
        key_tile_ = RDom(0, i32(g_.block_tiles), "key_tile");
        maxima_(at(j_)) = lowest_maximum;
        maxima_(at(j_)) = larger(maxima_(at(j_)), scores_(at(key_tile_ * tile_keys() + j_)));
        const RDom each(0, tile_keys(), "each_maximum");
        block_max_(lane_, tile_, block_, task_) = lowest_maximum;
        block_max_(lane_, tile_, block_, task_) =
            larger(block_max_(lane_, tile_, block_, task_), maxima_(at(each)));
        block_max_.update().unroll(each);

        weights_(at(j_)) =
            exp_of_negative(ieee::subtract(scores_(at(j_)), block_max_(lane_, tile_, block_, task_)));
    }

    void define_block_sums() {
        summed_key_ = RDom(0, block_keys(), "summed_key");
        summed_key_.where(summed_key_ < keys_seen() - block_ * block_keys());
        weighed_(lane_, c_, tile_, block_, task_) +=
            weights_(lane_, summed_key_, tile_, block_, task_) * value_panel_(c_, summed_key_, block_, task_);
        block_sums_(lane_, c_, tile_, block_, task_) = weighed_(lane_, c_, tile_, block_, task_);
    }

    // In Halide, only a Func's own update can see what it held after the block before. So the factors that
    // bring the old sums and the new ones to a common maximum are rows of the state too, and are updated
    // first.
    void define_state() {
        merging_ = RDom({{old_share, i32(g_.value_channels) + 1 - old_share},
                         {0, i32(g_.task_tiles)},
                         {0, i32(g_.blocks)}},
                        "merging");
        const auto [row, tile, block] = std::array<Expr, 3>{merging_.x, merging_.y, merging_.z};
        merging_.where(block * block_keys() < keys_seen());
        merging_.where(first_own_query(tile, task_) < i32(g_.queries));
        state_(lane_, c_, tile_, task_) = select(c_ == int{running_max}, lowest_maximum, 0.0F);

        const auto state = [&, tile = tile](const Expr &at) -> Expr {
            return state_(lane_, at, tile, task_);
        };
        const Expr old_max = state(int{running_max});
        const Expr new_max = block_max_(lane_, tile, block, task_);
        const Expr common_max = larger(old_max, new_max);
        const Expr share = exp_of_negative(
            ieee::subtract(ieee::choose(row == int{old_share}, old_max, new_max), common_max));
        const Expr sum = state(row) * state(int{old_share}) +
                         block_sums_(lane_, max(likely(row), 0), tile, block, task_) * state(int{new_share});
        state_(lane_, row, tile, task_) =
            ieee::choose(likely(row >= 0), sum, ieee::choose(row == int{running_max}, common_max, share));
    }

    // The sum of the values from key `first` on, with weights of zero. It is NaN where one is not finite.
    // Halide would drop a loop that added such zeros up.
    Func unweighted_values(const Expr &first) {
        RDom key(0, i32(g_.keys), "unweighted_key");
        key.where(key >= first);
        const Expr value = read(Attention::value_operand, key, c_);
        Func sums("unweighted_values");
        sums(c_, task_) = 0.0F;
        sums(c_, task_) = ieee::choose(ieee::is_finite(value), sums(c_, task_), ieee::constant(NAN));
        sums.bound(c_, 0, i32(g_.value_channels)).never_partition_all();
        sums.update().reorder(c_, key).vectorize(c_, lanes(), TailStrategy::GuardWithIf);
        return of_task_.emplace_back(sums);
    }

    // Gives what a query's sum becomes in channel `c`.
    Expr normalised(const Expr &lane, const Expr &c) {
        const auto total = [&](const Expr &at, const Expr &tile) -> Expr {
            return state_(at, i32(g_.value_channels), tile, task_);
        };
        const Expr inverse = ieee::divide(1.0F, total(lane_, tile_));
        inverses_(lane_, tile_, task_) =
            problem_.zero_rows == Attention::none
                ? inverse
                : ieee::choose(ieee::is_zero(total(lane_, tile_)), 1.0F, inverse);

        Expr mean = ieee::multiply(state_(lane, c, tile_, task_), inverses_(lane, tile_, task_));
        if (problem_.is_causal) {
            mean = ieee::add(mean, unweighted_values(keys_seen())(c, task_));
        }
        if (problem_.zero_rows != Attention::nan) {
            return mean;
        }
        const RDom query({{0, tile_queries()}, {0, i32(g_.task_tiles)}}, "query");
        Func first_key("first_key");
        first_key(task_) = i32(g_.keys);
        first_key(task_) = select(ieee::is_nan(total(query.x, query.y)), 0, first_key(task_));
        of_task_.push_back(first_key);
        return ieee::choose(ieee::is_nan(total(lane, tile_)), unweighted_values(first_key(task_))(c, task_),
                            mean);
    }

    // The output is finished in squares of a vector of queries by a run of channels.
    void define_output() {
        const int run = run_of(g_.value_channels);
        const auto channel = [&](const Expr &in_run, const Expr &runs) {
            return min(runs * run, i32(g_.value_channels) - run) + in_run;
        };
        square_(lane_, c_, run_, vector_, tile_, task_) =
            normalised(vector_ * lanes() + lane_, channel(c_, run_));

        RDom &r = storing_ = RDom({{0, run},
                                   {0, lanes()},
                                   {0, i32(ceil_div(g_.value_channels, run))},
                                   {0, tile_queries() / lanes()},
                                   {0, i32(g_.task_tiles)},
                                   {0, i32(g_.tasks())}},
                                  "storing");
        const Expr query = first_query(r[4], r[5]) + r[3] * lanes() + r[1];
        r.where(query >= first_own_query(r[4], r[5]));
        r.where(query < i32(g_.queries));
        output_ = buffers_.stored(square_(r[1], r[0], r[2], r[3], r[4], r[5]), origins_.back()(r[5]), query,
                                  channel(r[0], r[2]));
    }

    LoopLevel each_task() const { return {output_, storing_[5]}; }

    // Computes the Func for one block, or for one tile of one block, in memory that the task allocates once.
    Func &for_each_block(Func &func, const RVar &loop) const {
        return func.compute_at(state_, loop)
            .hoist_storage(each_task())
            .bound_extent(block_, 1)
            .bound_extent(task_, 1)
            .never_partition_all();
    }
    Func &for_each_tile(Func &func) const {
        return for_each_block(func, merging_.y)
            .bound_extent(tile_, 1)
            .bound(lane_, 0, tile_queries())
            .vectorize(lane_);
    }

    // The peepholes turn the second stage, which loads a whole square and stores it the other way, into
    // shuffles.
    static void transpose(Func &square, const Var &before, const Var &after, const LoopLevel &level) {
        square.compute_at(level).vectorize(before).unroll(after);
        square.in()
            .compute_at(level)
            .reorder_storage(after, before)
            .reorder(after, before)
            .vectorize(after)
            .vectorize(before);
    }

    void schedule_output() {
        const int run = run_of(g_.value_channels);
        output_.update()
            .vectorize(storing_[0])
            .unroll(storing_[1])
            .parallel(storing_[5])
            .never_partition_all();
        transpose(square_, lane_, c_, {output_, storing_[2]});
        for (Func stage : {square_, square_.in()}) {
            stage.bound(lane_, 0, lanes()).bound(c_, 0, run);
            for (const Var &single : {run_, vector_, tile_, task_}) {
                stage.bound_extent(single, 1);
            }
        }
        inverses_.compute_at(output_, storing_[4])
            .bound(lane_, 0, tile_queries())
            .bound_extent(tile_, 1)
            .bound_extent(task_, 1)
            .vectorize(lane_);
        for (std::vector<Func> *funcs : {&origins_, &of_task_}) {
            for (Func &func : *funcs) {
                func.compute_at(each_task()).bound_extent(task_, 1);
            }
        }
    }

    void schedule_queries() {
        query_panel_.compute_at(each_task())
            .bound(lane_, 0, tile_queries())
            .bound(tile_, 0, i32(g_.task_tiles))
            .bound_extent(task_, 1)
            .split(lane_, vector_, lane_, lanes())
            .split(c_, run_, c_, run_of(g_.key_channels), TailStrategy::ShiftInwards)
            .reorder(lane_, c_, run_, vector_)
            .vectorize(lane_)
            .unroll(c_)
            .never_partition_all();
        transpose(query_rows_, c_, lane_, {query_panel_, run_});
    }

    // Partitioning the loop over the rows leaves the exponentials to the first three.
    void schedule_state() {
        state_.compute_at(each_task())
            .bound(lane_, 0, tile_queries())
            .bound(c_, int{old_share}, i32(g_.value_channels) + 1 - old_share)
            .bound(tile_, 0, i32(g_.task_tiles))
            .bound_extent(task_, 1)
            .vectorize(lane_);
        state_.update()
            .reorder(lane_, merging_.x, merging_.y, merging_.z)
            .vectorize(lane_)
            .never_partition({merging_.y, merging_.z});
    }

    void schedule_panels() {
        const bool is_known = g_.key_channels.is_known();
        for_each_block(key_panel_, merging_.z)
            .bound(j_, 0, block_keys())
            .bound(c_, 0, i32(g_.key_channels))
            .vectorize(c_, is_known ? run_of(g_.key_channels) : lanes(),
                       is_known ? TailStrategy::ShiftInwards : TailStrategy::GuardWithIf);
        for_each_block(value_panel_, merging_.z)
            .bound(j_, 0, block_keys())
            .bound(c_, 0, summed_channels())
            .align_storage(c_, lanes());
        value_panel_.update(0).vectorize(value_channel_, lanes(), TailStrategy::GuardWithIf);
        value_panel_.update(1).unscheduled();
    }

    // `sums` becomes a register tile of `stored`, with `height` of its `rows`. It returns the tile's update.
    Halide::Stage tile_product(Func &sums, Func &stored, const Var &rows, int height,
                               const RVar &term) const {
        stored.split(rows, run_, rows, height, TailStrategy::RoundUp).unroll(rows);
        sums.compute_at(stored, run_).bound_extent(rows, height).vectorize(lane_).unroll(rows);
        return sums.update().reorder(lane_, rows, term).vectorize(lane_).unroll(rows).never_partition_all();
    }

    void schedule_weights() {
        constexpr int unrolled_channels = 4;
        for_each_tile(scores_).bound(j_, 0, block_keys());
        Halide::Stage multiplying = tile_product(products_, scores_, j_, tile_keys(), key_channel_);
        // If no loop over the channels were left, LLVM would keep the queries in registers, and spill the
        // tile. A WebAssembly engine does the like with any loop that is unrolled.
        if (target_.arch != Halide::Target::WebAssembly && g_.key_channels.is_known() &&
            g_.key_channels > unrolled_channels && g_.key_channels % unrolled_channels == 0) {
            multiplying.unroll(key_channel_, unrolled_channels);
        }
        // An operand's lanes are neighbours in memory only if the tile repeats no query.
        for (size_t tensor = Attention::first_step_operand; tensor < buffers_.output(); ++tensor) {
            if (!g_.queries.is_known() && buffers_.varies_along_rows(tensor)) {
                scores_.specialize(fills_a_tile());
            }
        }

        for_each_tile(block_max_).update().vectorize(lane_);
        maxima_.compute_at(block_max_, tile_).bound(j_, 0, tile_keys()).vectorize(lane_).unroll(j_);
        maxima_.update().reorder(lane_, j_, key_tile_).vectorize(lane_).unroll(j_);
        // An exponential is a long chain of instructions, so those of two keys are interleaved.
        const int together = tile_queries() <= 2 * lanes() && tile_keys() % 2 == 0 ? 2 : 1;
        for_each_tile(weights_).bound(j_, 0, block_keys()).vectorize(j_, together, TailStrategy::RoundUp);
    }

    void schedule_block_sums() {
        for_each_tile(block_sums_).bound(c_, 0, summed_channels());
        tile_product(weighed_, block_sums_, c_, tile_channels(), summed_key_);
    }

    const Attention &problem_;
    AttentionGeometry g_;
    Halide::Target target_;
    AttentionBuffers buffers_;

    Var lane_{"lane"}, vector_{"vector"}, tile_{"tile"}, task_{"task"};  // These count queries.
    Var j_{"j"}, block_{"block"};                                        // These count keys.
    Var c_{"c"}, run_{"run"};
    RDom key_channel_, value_channel_, key_tile_, summed_key_, merging_, storing_;

    std::vector<Func> origins_;  // Of the task's matrix in each tensor.
    std::vector<Func> of_task_;  // What else is worked out once for a task.
    Func query_rows_{"query_rows"}, query_panel_{"query_panel"};
    Func key_panel_{"key_panel"}, value_panel_{"value_panel"};
    Func products_{"products"}, scores_{"scores"};
    Func maxima_{"maxima"}, block_max_{"block_max"}, weights_{"weights"};
    Func weighed_{"weighed"}, block_sums_{"block_sums"};
    Func state_{"state"}, inverses_{"inverses"}, square_{"square"};
    Func output_;
};

}  // namespace

GeneratedPipeline generate_attention(const Attention &problem, const AttentionPlan &plan,
                                     const PipelineRequest &request) {
    return TiledAttention(problem, plan, request).generate();
}

}  // namespace tilewright
