#include "generators/pool.h"

#include <cmath>

#include "generators/ieee.h"
#include "generators/sizes.h"

namespace tilewright {
namespace {

using Halide::Expr;

// How many taps of the window that begins at `start` lie at or above `begin`, and below `end`.
Expr taps_between(const Window &window, const Expr &start, const Expr &begin, const Expr &end) {
    const int dilation = i32(window.dilation);
    const auto taps_below = [&](const Expr &limit) {
        return clamp((limit - start + dilation - 1) / dilation, 0, i32(window.kernel));
    };
    return taps_below(end) - taps_below(begin);
}

}  // namespace

PoolStages pooled(const Halide::Func &input, const std::vector<PooledAxis> &axes, const Pool &pool) {
    const std::vector<Halide::Var> x = input.args();
    Halide::Region kernel;
    for (const PooledAxis &axis : axes) {
        kernel.emplace_back(0, i32(axis.window.kernel));
    }
    PoolStages s = {Halide::Func("total"), Halide::RDom(kernel, "tap"), Halide::Func("pooled")};

    std::vector<Expr> tap;
    Expr is_inside = Halide::Internal::const_true();
    Expr count = 1;
    for (size_t i = 0; i < axes.size(); ++i) {
        const Window &window = axes[i].window;
        const Expr extent = i32(axes[i].input_extent);
        const Expr start = x[i] * i32(window.stride) - i32(window.padding_begin);
        const Expr index = start + s.taps[static_cast<int>(i)] * i32(window.dilation);
        if (window.padding_begin == 0 && window.padding_end == 0 && (!pool.ceil_mode || window.stride == 1)) {
            tap.push_back(index);
            count *= i32(window.kernel);
            continue;
        }
        tap.push_back(clamp(likely(index), 0, extent - 1));
        is_inside = is_inside && likely(index >= 0) && likely(index < extent);
        count *= pool.count_include_pad ? taps_between(window, start, start, extent + i32(window.padding_end))
                                        : taps_between(window, start, 0, extent);
    }

    if (pool.selects_bytes()) {
        s.total(x) = input.type().min();
        s.total(x) = max(s.total(x), select(is_inside, input(tap), input.type().min()));
        s.output(x) = s.total(x);
        return s;
    }
    const bool is_max = pool.kind == Pool::max;
    const Expr nothing = ieee::constant(is_max ? -INFINITY : 0);
    const Expr value = ieee::choose(is_inside, input(tap), nothing);
    s.total(x) = nothing;
    s.total(x) = is_max ? ieee::maximum(value, s.total(x)) : ieee::add(s.total(x), value);
    // Halide refuses to divide by a count that it can prove to be zero.
    const Expr average = ieee::divide(s.total(x), Halide::cast<float>(max(count, 1)));
    s.output(x) = is_max ? Expr(s.total(x)) : ieee::choose(count == 0, ieee::constant(NAN), average);
    return s;
}

}  // namespace tilewright
