// The forward convolution, by the method of CANN's Conv3D tiling. M is a plane of the result, N its channels,
// and K all the taps times the input's channels.
#include <algorithm>
#include <numeric>

#include "problem/layout.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "schedules/tiling/ascend/admission.h"
#include "schedules/tiling/ascend/chip_plan.h"
#include "schedules/tiling/ascend/core_split.h"
#include "schedules/tiling/ascend/method.h"

namespace tilewright::ascend {
namespace {

constexpr int64_t most_load3d_k = 65535;

using Choices = std::vector<int64_t>;  // They are in increasing order.

// The part of an operand that L1 holds, which is `side` along M or N, by `k`. Weights that bypass L1 have
// none.
struct Operand {
    int64_t side = 0;
    int64_t k = 0;
    int64_t copies = 1;

    bool operator==(const Operand &) const = default;
};

struct ForwardTiling {
    Sides block;
    int64_t block_k = 0;
    Operand input, weight;
    int64_t bias_channels = 0;
    Order order = Order::m_first;
};

Choices scaled(Choices sizes, int64_t unit) {
    for (int64_t &size : sizes) {
        size *= unit;
    }
    return sizes;
}

// The sizes worth trying are those that divide the extent evenly, and the powers of two.
Choices block_sizes(int64_t extent) {
    Choices counts = divisors(extent / cube);
    for (int64_t power = 2; power < extent / cube; power *= 2) {
        if (extent / cube % power != 0) {
            counts.push_back(power);
        }
    }
    std::ranges::sort(counts);
    return scaled(counts, cube);
}

class ForwardPlanner {
public:
    ForwardPlanner(const Convolution &problem, const AscendMachine &chip)
        : problem_(problem),
          chip_(chip),
          height_(problem.height()),
          rows_(conv_output_extent(height_)),
          columns_(conv_output_extent(problem.width())),
          bytes_(element_bytes(problem.dtype)),
          c0_(ascend_channel_block(problem.dtype)),
          runs_(ceil_div(problem.weight[1], c0_)),
          window_k_(height_.kernel * problem.width().kernel * c0_),
          m_(round_up(rows_ * columns_, cube)),
          n_(round_up(problem.weight[0] / problem.groups, cube)),
          k_(problem.depth().kernel * runs_ * window_k_) {}

    ChipPlan plan() const {
        ForwardTiling t = with_l1_tiles(with_block());
        if (has_bias()) {
            t = grown(t, {n_}, [](ForwardTiling &to, int64_t channels) { to.bias_channels = channels; });
        }
        t.block_k = block_k(t);
        return describe(with_weights_settled(t));
    }

private:
    bool has_bias() const { return problem_.bias != Bias::none; }

    // The size of one run of channels, over all the input rows that `m` positions may read.
    int64_t input_run_elements(int64_t m) const {
        const int64_t rows = std::min(height_.input, (m / columns_ + 1) * height_.stride + height_.window());
        return rows * problem_.width().input * c0_;
    }

    int64_t l1_capacity() const { return chip_.l1_bytes - reserved_bytes; }

    int64_t l1_bytes(const ForwardTiling &t) const {
        // Anything past the capacity is too much, and this keeps the sum from overflowing.
        const auto capped = [&](std::initializer_list<int64_t> factors) {
            return std::min(saturating_product(factors), l1_capacity() + 1);
        };
        return capped({input_run_elements(t.input.side), t.input.k / window_k_, t.input.copies, bytes_}) +
               capped({t.weight.side, t.weight.k, t.weight.copies, bytes_}) +
               t.bias_channels * element_bytes(problem_.bias_type());
    }

    bool fits_l1(const ForwardTiling &t) const {
        return l1_bytes(t) <= l1_capacity() && t.input.k <= std::max(most_load3d_k + c0_, window_k_);
    }

    bool fits_l0(Sides block, int64_t k) const {
        return 2 * block.m * k * bytes_ <= chip_.l0a_bytes && 2 * block.n * k * bytes_ <= chip_.l0b_bytes &&
               block.m * block.n * sum_bytes <= chip_.l0c_bytes &&
               (!has_bias() || block.n * sum_bytes <= chip_.bias_table_bytes);
    }

    ForwardTiling smallest(Sides block, int64_t input_copies) const {
        return {block, c0_, {block.m, window_k_, input_copies}, {}, has_bias() ? block.n : 0};
    }

    // Grows the block's smaller side until a buffer is full or that side can grow no more.
    ForwardTiling with_block() const {
        const int64_t copies = fits_l1(smallest({cube, cube}, 2)) ? 2 : 1;
        const Choices ms = block_sizes(m_);
        const Choices ns = block_sizes(n_);
        ForwardTiling t = smallest({cube, cube}, copies);
        for (auto m = ms.begin(), n = ns.begin();;) {
            const bool grow_m = *m <= *n || n + 1 == ns.end();
            ++(grow_m ? m : n);
            if (m == ms.end() || !fits_l0({*m, *n}, c0_) || !fits_l1(smallest({*m, *n}, copies))) {
                return t;
            }
            t = smallest({*m, *n}, copies);
        }
    }

    // A panel's K is whole windows: either those of an even part of the channels, or those of all the
    // channels at several depth taps.
    Choices panel_ks() const {
        Choices counts = divisors(runs_);
        for (int64_t taps = 2; taps <= problem_.depth().kernel && taps * runs_ * window_k_ <= l1_capacity();
             ++taps) {
            counts.push_back(taps * runs_);
        }
        return scaled(counts, window_k_);
    }

    // Tries each of `sizes` by handing it to `set`, and keeps the last with which the tiling fits.
    template <typename Set>
    ForwardTiling grown(ForwardTiling t, const Choices &sizes, Set set) const {
        for (const int64_t size : sizes) {
            ForwardTiling larger = t;
            set(larger, size);
            t = fits_l1(larger) ? larger : t;
        }
        return t;
    }

    // An operand grows in K and, once K is whole, along its own side.
    ForwardTiling grown(ForwardTiling t, Operand ForwardTiling::*operand) const {
        if ((t.*operand).k == 0) {
            return t;
        }
        t = grown(t, panel_ks(),
                  [&](ForwardTiling &to, int64_t k) { (to.*operand).k = std::max((to.*operand).k, k); });
        const bool is_input = operand == &ForwardTiling::input;
        const int64_t block = is_input ? t.block.m : t.block.n;
        const Choices sides = scaled(divisors(ceil_div(is_input ? m_ : n_, block)), block);
        return (t.*operand).k < k_
                   ? t
                   : grown(t, sides, [&](ForwardTiling &to, int64_t side) { (to.*operand).side = side; });
    }

    // An operand that is never reloaded needs no second copy.
    Operand whole_input(const ForwardTiling &t) const { return {round_up(m_, t.block.m), k_, 1}; }
    Operand whole_weight(const ForwardTiling &t) const { return {round_up(n_, t.block.n), k_, 1}; }

    // Keeps as much of each operand in L1 as fits, and orders the loops so that it is used again before it is
    // dropped.
    ForwardTiling with_l1_tiles(ForwardTiling t) const {
        const auto with = [&](Operand input, Operand weight, Order order) {
            return ForwardTiling{t.block, t.block_k, input, weight, t.bias_channels, order};
        };
        if (const ForwardTiling staged = with(t.input, {t.block.n, window_k_, 1}, t.order); fits_l1(staged)) {
            t = staged;
        }
        const bool stages_weights = t.weight.k > 0;
        if (const ForwardTiling both = with(whole_input(t), whole_weight(t), Order::m_first); fits_l1(both)) {
            return both;
        }
        if (const ForwardTiling input = with(whole_input(t), t.weight, Order::n_first); fits_l1(input)) {
            return grown(input, &ForwardTiling::weight);
        }
        if (const ForwardTiling weight = with(t.input, whole_weight(t), Order::m_first); fits_l1(weight)) {
            return grown(weight, &ForwardTiling::input);
        }

        const ForwardTiling deep_input = with({t.block.m, k_, t.input.copies}, t.weight, Order::n_first);
        const ForwardTiling deep_weight = with(t.input, {t.block.n, k_, 1}, Order::m_first);
        if (fits_l1(deep_input) && (!fits_l1(deep_weight) || traffic(deep_input) <= traffic(deep_weight))) {
            return grown(deep_input, &ForwardTiling::weight);
        }
        if (fits_l1(deep_weight)) {
            return grown(deep_weight, &ForwardTiling::input);
        }
        return grown(t, panel_ks(), [&](ForwardTiling &to, int64_t k) {
            to.input.k = k;
            to.weight.k = stages_weights ? k : 0;
        });
    }

    // Counts the elements that one plane loads into L1. The operand of the inner loop is loaded again and
    // again.
    double traffic(const ForwardTiling &t) const {
        const auto real = [](int64_t count) { return static_cast<double>(count); };
        const double m_blocks = real(ceil_div(m_, t.block.m));
        const double input = m_blocks * real(input_run_elements(t.block.m)) * real(k_ / window_k_);
        const double weight = real(n_) * real(k_);
        return t.order == Order::n_first ? input + weight * m_blocks
                                         : weight + input * real(ceil_div(n_, t.block.n));
    }

    int64_t block_k(const ForwardTiling &t) const {
        const int64_t common = std::gcd(t.input.k, t.weight.k);
        return step_down(common, c0_, [&](int64_t k) { return common % k == 0 && fits_l0(t.block, k); });
    }

    // Weights that would only pass through L1 go straight to L0B; those that are reloaded get a second copy.
    ForwardTiling with_weights_settled(ForwardTiling t) const {
        if (t.weight.k == 0 || (t.weight.side == t.block.n && t.weight.k == t.block_k)) {
            t.weight = {};
            t = grown(t, &ForwardTiling::input);
            t.block_k = block_k(t);
        } else if (t.weight != whole_weight(t)) {
            t = grown(t, {2}, [](ForwardTiling &to, int64_t copies) { to.weight.copies = copies; });
        }
        return t;
    }

    ConvolutionPlan::Task split_among_cores(const ForwardTiling &t, int64_t panel_n) const {
        // With N advancing first, a task that has all of N loads its input once. It must leave every core a
        // task.
        const int64_t planes = problem_.input[0] * conv_output_extent(problem_.depth());
        const bool enough_tasks =
            saturating_product({planes, problem_.groups, ceil_div(m_, t.input.side)}) >= chip_.cores;
        const int64_t n = t.order == Order::n_first && enough_tasks ? round_up(n_, panel_n)
                          : enough_tasks                            ? panel_n
                                                                    : t.block.n;
        const auto fits_l2 = [&](int64_t positions) {
            const int64_t elements =
                input_run_elements(positions) * (k_ / window_k_) + n * k_ + positions * n;
            return saturating_product({elements, bytes_, chip_.cores}) <= chip_.l2_working_bytes;
        };
        const int64_t positions = task_positions(
            {rows_, columns_, t.input.side, planes, problem_.groups * ceil_div(n_, n), chip_.cores}, fits_l2);
        return {{1, std::min(positions / columns_, rows_), columns_}, n, 1};
    }

    ChipPlan describe(const ForwardTiling &t) const {
        const auto [m, n] = t.block;
        const int64_t l0a_copies = t.block_k == k_ && m >= m_ ? 1 : 2;
        const int64_t l0b_copies = t.block_k == k_ && n >= n_ ? 1 : 2;
        const int64_t l0c_copies = 2 * m * n * sum_bytes <= chip_.l0c_bytes ? 2 : 1;
        int flags = 0;
        for (const int64_t copies : {t.weight.copies, t.input.copies, l0c_copies, l0b_copies, l0a_copies}) {
            flags = 2 * flags + (copies == 2 ? 1 : 0);
        }

        ChipPlan chip;
        chip.k = k_;
        auto &levels = chip.plan.emplace<ConvolutionPlan>();
        levels.channel_run = c0_;
        levels.panel = {t.input.side, std::max(t.weight.side, n), t.input.k, t.weight.k, t.order};
        levels.block = {m, n, t.block_k, Order::m_first};
        levels.task = split_among_cores(t, levels.panel.n);
        const std::string weights =
            t.weight.k == 0 ? "no weights" : fmt::format("{} x weight panel", t.weight.copies);
        chip.buffers = {
            {"L1", fmt::format("{} x input panel, {}{}", t.input.copies, weights, has_bias() ? ", bias" : ""),
             l1_bytes(t), l1_capacity()},
            {"L0A", fmt::format("{} x input block", l0a_copies), l0a_copies * m * t.block_k * bytes_,
             chip_.l0a_bytes},
            {"L0B", fmt::format("{} x weight block", l0b_copies), l0b_copies * n * t.block_k * bytes_,
             chip_.l0b_bytes},
            {"L0C", fmt::format("{} x sums", l0c_copies), l0c_copies * m * n * sum_bytes, chip_.l0c_bytes},
            {"bias table", "the block's bias", has_bias() ? n * sum_bytes : 0, chip_.bias_table_bytes},
        };
        chip.fields = {
            {"output", shape_text(output_shape(problem_))},
            {"cin1", runs_},
            {"cout1", n_ / cube},
            {"m1", m_ / cube},
            {"m_l0", m},
            {"n_l0", n},
            {"k_l0", t.block_k},
            {"m_al1", t.input.side},
            {"k_al1", t.input.k},
            {"n_bl1", t.weight.side},
            {"k_bl1", t.weight.k},
            {"iterate_order", t.order == Order::m_first ? 0 : 1},
            {"bypass", t.weight.k == 0 ? 1 : 0},
            {"bias_full_load", t.bias_channels >= n_ ? 1 : 0},
            {"pbuffer_flag", flags},
            {"single_core_m", levels.task.patch.positions()},
            {"single_core_co", levels.task.n},
        };
        return chip;
    }

    const Convolution &problem_;
    const AscendMachine &chip_;
    ConvAxis height_;
    int64_t rows_, columns_;  // The extents of one plane of the result.
    int64_t bytes_, c0_;
    int64_t runs_;      // The number of runs of C0 channels in the input.
    int64_t window_k_;  // The K of one run of channels at every tap of a plane.
    int64_t m_, n_, k_;
};

}  // namespace

ChipPlan plan_forward(const Convolution &problem, const AscendMachine &chip) {
    require_l1_minimum(problem, chip);
    return ForwardPlanner(problem, chip).plan();
}

}  // namespace tilewright::ascend
