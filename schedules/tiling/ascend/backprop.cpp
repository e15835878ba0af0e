// The input gradient and the transposed convolution, by the method of CANN's Conv3DBackpropInput tiling.
//
// The chip spreads the gradient's elements apart by the stride, fills the gaps with zeros, and multiplies
// those too. M is a plane of the result, N is its channels, and K is the taps of a plane times the gradient's
// channels. The depth taps are a loop outside K.
#include <algorithm>

#include "problem/layout.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "schedules/tiling/ascend/admission.h"
#include "schedules/tiling/ascend/chip_plan.h"
#include "schedules/tiling/ascend/core_split.h"
#include "schedules/tiling/ascend/method.h"

namespace tilewright::ascend {
namespace {

// The sums of a 256 x 128 block fill L0C. With 128 bytes of K, two copies of its long side fill L0A. No block
// that fits has more arithmetic for each byte that it loads.
constexpr int64_t long_side = 256;
constexpr int64_t short_side = 128;
constexpr int64_t best_k_bytes = 128;

constexpr int64_t l1_reserved_bytes = 128;  // CANN's backprop tiling reserves less than `reserved_bytes`.
constexpr int64_t most_source_panel_k = 65535;
constexpr int64_t l0_copies = 2;

struct Axis : ConvAxis {
    int64_t gradient = 1;
    int64_t result = 1;

    Axis(const ConvAxis &axis, Convolution::Kind kind)
        : ConvAxis(axis),
          gradient(kind == Convolution::transpose ? axis.input : conv_output_extent(axis)),
          result(kind == Convolution::transpose ? transposed_output_extent(axis) : axis.input) {}

    int64_t spread() const { return (gradient - 1) * stride + 1; }
    int64_t zeros_before() const { return window() - 1 - padding.begin; }
    int64_t zeros_after() const { return std::max<int64_t>(result + padding.begin - spread(), 0); }
    bool ends_uncovered() const {
        return (padding.begin + result + padding.end - window()) % stride > padding.end;
    }
};

// This holds one value for each of the two operands that are staged in L1.
struct PerOperand {
    int64_t gradient = 1;
    int64_t weight = 1;
};

struct BackpropTiling {
    int64_t m = 0;
    int64_t n = 0;
    int64_t k = 0;
    PerOperand steps;   // The number of blocks along K that each panel holds.
    PerOperand copies;  // An operand that is double-buffered has two copies.
};

class BackpropPlanner {
public:
    BackpropPlanner(const Convolution &problem, const AscendMachine &chip)
        : problem_(problem),
          chip_(chip),
          depth_(problem.depth(), problem.kind),
          height_(problem.height(), problem.kind),
          width_(problem.width(), problem.kind),
          bytes_(element_bytes(problem.dtype)),
          c0_(ascend_channel_block(problem.dtype)),
          runs_(ceil_div(source_shape(problem)[1] / problem.groups, c0_)),
          window_k_(height_.kernel * width_.kernel * c0_),
          m_(round_up(height_.result * width_.result, c0_)),
          n_(round_up(result_shape(problem)[1] / problem.groups, c0_)),
          k_(runs_ * window_k_),
          l1_bytes_(chip.l1_bytes - l1_reserved_bytes),
          l0_elements_(std::min(chip.l0a_bytes, chip.l0b_bytes) / l0_copies / bytes_) {}

    ChipPlan plan() const {
        const BackpropTiling tiling = made_legal(with_steps(base_block()));
        require(is_legal(tiling), "l1_overflow",
                "input={} weight={}: no block's rows and weights fit the {} bytes of L1",
                shape_text(problem_.input), shape_text(problem_.weight), l1_bytes_);
        return describe(tiling, split_among_cores(tiling));
    }

private:
    // The chip keeps channels in runs of 32 bytes, and `window_k_` is one run at every tap of a plane: 144
    // for 3 x 3 taps in f16. A block's K must be a multiple of that, or divide it evenly.
    bool suits_window(int64_t k) const { return one_divides_other(k, window_k_); }

    int64_t largest_k(int64_t limit) const {
        return step_down(std::min(limit, k_), c0_, [&](int64_t k) { return suits_window(k); });
    }

    BackpropTiling base_block() const {
        const int64_t sums = chip_.backprop_l0c_bytes / sum_bytes;
        const int64_t best_k = best_k_bytes / bytes_;
        BackpropTiling t;
        t.k = largest_k(best_k);
        t.m = std::min(m_, m_ >= n_ ? long_side : short_side);
        t.n = std::min(n_, m_ >= n_ ? short_side : long_side);
        // On a chip with smaller buffers than a 910B's, even the base block may have to shrink.
        const auto fits_l0 = [&](Sides s) {
            return s.m * s.n <= sums && std::max(s.m, s.n) * c0_ <= l0_elements_;
        };
        if (!fits_l0({t.m, t.n})) {
            const Sides sides = shrink_until_legal({t.m, t.n}, {c0_, c0_}, {c0_, c0_}, fits_l0);
            t.m = sides.m;
            t.n = sides.n;
        }

        // A short K leaves room in L0A and L0B. M grows into that room first, and then N.
        const auto grown = [&](int64_t extent, int64_t other) {
            return std::min<int64_t>(
                {extent, side_within(l0_elements_, t.k, c0_), side_within(sums, other, c0_)});
        };
        if (t.k < best_k && t.n < long_side) {
            t.m = grown(m_, t.n);
        }
        if (t.k < best_k && t.m < long_side) {
            t.n = grown(n_, t.m);
        }
        t.k = largest_k(side_within(l0_elements_, std::max(t.m, t.n), c0_));
        return t;
    }

    // The rows of the spread gradient that `m` positions read.
    int64_t gradient_rows(int64_t m) const {
        return std::min<int64_t>(rows_spanned(m, width_.result) - 1 + height_.window(), height_.spread());
    }

    // The bytes of L1 that each operand needs for one run of the gradient's channels.
    PerOperand run_bytes(const BackpropTiling &t) const {
        return {saturating_product({gradient_rows(t.m), width_.gradient, width_.stride, c0_, bytes_}),
                saturating_product({t.n, window_k_, bytes_})};
    }

    PerOperand panel_bytes(const BackpropTiling &t) const {
        const PerOperand run = run_bytes(t);
        return {saturating_product({run.gradient, t.steps.gradient * t.k / window_k_, t.copies.gradient}),
                saturating_product({run.weight, t.steps.weight * t.k / window_k_, t.copies.weight})};
    }

    // A tiling is legal if its panels hold whole windows, and fit in L1 together.
    bool is_legal(const BackpropTiling &t) const {
        const PerOperand bytes = panel_bytes(t);
        return t.steps.gradient * t.k % window_k_ == 0 && t.steps.weight * t.k % window_k_ == 0 &&
               bytes.gradient <= l1_bytes_ - bytes.weight;
    }

    static BackpropTiling stepped(BackpropTiling t, PerOperand steps) {
        t.steps = steps;
        return t;
    }

    // Both operands take the same number of steps, as many as fit, up to one for each tap.
    BackpropTiling with_equal_steps(const BackpropTiling &t) const {
        const int64_t steps = step_down(std::min(ceil_div(k_, t.k), window_k_ / c0_), 1,
                                        [&](int64_t count) { return is_legal(stepped(t, {count, count})); });
        return stepped(t, {steps, steps});
    }

    // Each operand takes half of L1, and the shorter panel divides the longer.
    BackpropTiling with_equal_bytes(const BackpropTiling &t) const {
        const auto runs_in_half = [&](int64_t bytes, int64_t copies) {
            return std::min<int64_t>(side_within(l1_bytes_ / 2 / copies, bytes, 1), runs_);
        };
        PerOperand runs = {runs_in_half(run_bytes(t).gradient, t.copies.gradient),
                           runs_in_half(run_bytes(t).weight, t.copies.weight)};
        const int64_t more = std::max(runs.gradient, runs.weight);
        int64_t &fewer = runs.gradient < runs.weight ? runs.gradient : runs.weight;
        fewer = step_down(fewer, 1, [&](int64_t count) { return more % count == 0; });

        PerOperand steps = {std::min<int64_t>(ceil_div(runs.gradient * window_k_, t.k),
                                              side_within(most_source_panel_k, t.k, 1)),
                            ceil_div(runs.weight * window_k_, t.k)};
        int64_t &longer = steps.gradient > steps.weight ? steps.gradient : steps.weight;
        longer = round_down(longer, std::min(steps.gradient, steps.weight));
        return stepped(t, steps);
    }

    // The weights are the smaller operand, so they stay in L1 whole if they can. Otherwise this takes
    // whichever of the two ways above loads more at a time.
    BackpropTiling with_steps(BackpropTiling t) const {
        const int64_t all = ceil_div(k_, t.k);
        t.copies = {2, 1};
        if (depth_.kernel == 1 && is_legal(stepped(t, {1, all}))) {
            const auto fits = [&](int64_t count) {
                return all % count == 0 && is_legal(stepped(t, {count, all}));
            };
            return stepped(t, {step_down(all, 1, fits), all});
        }
        t.copies = {2, 2};
        const BackpropTiling by_bytes = with_equal_bytes(t);
        const BackpropTiling by_steps = with_equal_steps(t);
        const auto loaded = [](const BackpropTiling &tiling) {
            return tiling.steps.gradient + tiling.steps.weight;
        };
        return is_legal(by_bytes) && loaded(by_bytes) > loaded(by_steps) ? by_bytes : by_steps;
    }

    BackpropTiling restepped(const BackpropTiling &t) const {
        const BackpropTiling by_steps = with_equal_steps(t);
        return is_legal(by_steps) ? by_steps : with_equal_bytes(t);
    }

    // Shrinks M and N, then gives K the room that this left in L0. Where nothing fits, the block stays as it
    // was, with the last steps that were tried.
    BackpropTiling shrunk(const BackpropTiling &start) const {
        BackpropTiling narrow = start;
        shrink_until_legal({start.m, start.n}, {std::max(width_.result, c0_), c0_}, {c0_, c0_},
                           [&](Sides sides) {
                               narrow = restepped({sides.m, sides.n, start.k, {}, start.copies});
                               return is_legal(narrow);
                           });
        BackpropTiling deep = narrow;
        const int64_t room =
            std::min<int64_t>(side_within(l0_elements_, std::max<int64_t>(narrow.m, narrow.n), c0_), k_);
        for (int64_t k = room - c0_; k >= c0_; k -= c0_) {
            if (suits_window(k)) {
                deep = restepped({narrow.m, narrow.n, k, {}, start.copies});
                if (is_legal(deep)) {
                    return deep;
                }
            }
        }
        return is_legal(narrow) ? narrow : stepped(start, deep.steps);
    }

    // Gives up double buffering only when no smaller block fits, and then first for the weights.
    BackpropTiling made_legal(BackpropTiling t) const {
        for (const PerOperand copies : {t.copies, PerOperand{2, 1}, PerOperand{1, 2}, PerOperand{1, 1}}) {
            t.copies = copies;
            t = is_legal(t) ? t : shrunk(t);
            if (is_legal(t)) {
                break;
            }
        }
        return t;
    }

    int64_t split_among_cores(const BackpropTiling &t) const {
        const auto fits_l2 = [&](int64_t positions) {
            const int64_t planes = side_within(depth_.kernel, depth_.stride, 1);
            const int64_t rows = side_within(gradient_rows(positions), height_.stride, 1);
            const int64_t elements =
                planes * (rows * width_.gradient * runs_ * c0_ + t.n * k_) + (positions + t.m) * t.n;
            return saturating_product({elements, bytes_, chip_.cores}) <= chip_.l2_working_bytes;
        };
        return task_positions({height_.result, width_.result, t.m, problem_.input[0] * depth_.result,
                               problem_.groups * ceil_div(n_, t.n), chip_.cores},
                              fits_l2);
    }

    // Whether some of the result may get no product, and so must be cleared first.
    bool needs_clearing() const {
        const bool padded_transpose = problem_.kind == Convolution::transpose &&
                                      (height_.zeros_after() > 0 || depth_.zeros_before() > 0);
        return depth_.ends_uncovered() || height_.ends_uncovered() || height_.stride > height_.kernel ||
               depth_.dilation > 1 || padded_transpose;
    }

    ChipPlan describe(const BackpropTiling &t, int64_t task_m) const {
        ChipPlan chip;
        chip.k = depth_.kernel * k_;
        auto &levels = chip.plan.emplace<ConvolutionPlan>();
        levels.channel_run = c0_;
        levels.task = {{1, task_m / width_.result, width_.result}, t.n, 1};
        levels.panel = {t.m, t.n, t.steps.gradient * t.k, t.steps.weight * t.k, Order::m_first};
        levels.block = {t.m, t.n, t.k, Order::m_first};
        const PerOperand l1 = panel_bytes(t);
        chip.buffers = {
            {"L1", fmt::format("{} x gradient panel, {} x weight panel", t.copies.gradient, t.copies.weight),
             l1.gradient + l1.weight, l1_bytes_},
            {"L0A", "2 x gradient block", l0_copies * t.m * t.k * bytes_, chip_.l0a_bytes},
            {"L0B", "2 x weight block", l0_copies * t.n * t.k * bytes_, chip_.l0b_bytes},
            {"L0C", "1 x sums", t.m * t.n * sum_bytes, chip_.l0c_bytes},
        };
        chip.fields = {
            {"base_m", t.m},
            {"base_n", t.n},
            {"base_k", t.k},
            {"step_m", 1},
            {"step_n", 1},
            {"step_ka", t.steps.gradient},
            {"step_kb", t.steps.weight},
            {"al0_pbuffer", l0_copies},
            {"bl0_pbuffer", l0_copies},
            {"cl0_pbuffer", 1},
            {"al1_pbuffer", t.copies.gradient},
            {"bl1_pbuffer", t.copies.weight},
            {"single_core_m", task_m},
            {"single_core_cin", t.n},
            {"single_core_cout", runs_ * c0_},
            {"iterate_order", 1},
            {"init_output", needs_clearing() ? 1 : 0},
            {"backprop_pad",
             {depth_.zeros_before(), depth_.zeros_after(), height_.zeros_before(), height_.zeros_after(),
              width_.zeros_before(), width_.zeros_after()}},
            {"load_b2_condition", window_k_ == c0_   ? 2
                                  : t.k >= window_k_ ? 1
                                                     : 0},
        };
        if (problem_.kind == Convolution::transpose) {
            chip.fields["output"] = shape_text(output_shape(problem_));
        }
        return chip;
    }

    const Convolution &problem_;
    const AscendMachine &chip_;
    Axis depth_, height_, width_;
    int64_t bytes_, c0_;
    int64_t runs_;      // The number of runs of C0 channels in the gradient.
    int64_t window_k_;  // The K of one run of channels at every tap of a plane.
    int64_t m_, n_, k_;
    int64_t l1_bytes_;
    int64_t l0_elements_;  // The elements that one copy of a block may take in L0A or L0B.
};

}  // namespace

ChipPlan plan_backprop(const Convolution &problem, const AscendMachine &chip) {
    return BackpropPlanner(problem, chip).plan();
}

}  // namespace tilewright::ascend
