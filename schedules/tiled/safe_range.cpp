// Looks at a Winograd kernel's weights as they are packed, and gives the least and the greatest magnitude of
// the source that the guard may keep. The range is empty for weights that must have direct sums throughout.
//
// Those are filters that somebody made by hand, and so expects to be exact: whole numbers, or a mask that
// must hide some taps completely. A filter is all the weights of one channel of the result.
#include <bit>
#include <cmath>

#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/magnitudes.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Var;

class SafeRangeGenerator : public KernelGenerator<SafeRangeGenerator> {
public:
    void generate() {
        const Contraction product = make_contraction(problem_);
        const int64_t taps = product.depth.kernel * product.height.kernel * product.width.kernel;

        // A tap's largest magnitude over the source's channels, and whether any of those weights has a
        // fraction.
        const RDom channel(0, i32(product.source_channels), "channel");
        const Expr stored = weight_at(product, channel);
        const Expr magnitude = magnitude_of(stored, problem_.dtype, get_target());
        const Expr bounded =
            Halide::reinterpret<float>(min(magnitude, magnitude_of_power(magnitude_exponent_shift)));
        const Expr fraction =
            Halide::reinterpret<int>(bounded) ^ Halide::reinterpret<int>(cast<float>(cast<int>(bounded)));
        Func by_tap("by_tap");
        by_tap(tap_, filter_) = {0, 0};
        by_tap(tap_, filter_) = {max(by_tap(tap_, filter_)[0], magnitude),
                                 by_tap(tap_, filter_)[1] | fraction};

        // A filter's largest magnitude, which counts as infinite if the filter was made by hand.
        const RDom tap(0, i32(taps), "tap");
        const Expr largest = maximum(by_tap(tap, filter_)[0]);
        const Expr is_by_hand =
            minimum(by_tap(tap, filter_)[0]) == 0 || maximum(by_tap(tap, filter_)[1]) == 0;
        Func filters("filters");
        filters(filter_) = select(largest > 0 && is_by_hand, std::bit_cast<int>(INFINITY), largest);

        // The least and the greatest of the filters' logarithms narrow the range, if they lie on the wrong
        // side of zero. A filter of zeros is exact on any source.
        const RDom filter(0, i32(product.groups * product.result_channels), "filter");
        const Expr log2 = select(filters(filter) == 0, 0, log2_of_magnitude(filters(filter)));
        Func extremes("extremes");
        extremes() = {0, 0};
        extremes() = {min(extremes()[0], log2), max(extremes()[1], log2)};
        const Expr is_safe = extremes()[0] >= least_transformed_log2 &&
                             extremes()[1] < greatest_transformed_log2 && i32(is_stencil(product)) == 0;
        const Expr least = magnitude_of_power(least_transformed_log2 - extremes()[0]);
        const Expr greatest =
            select(is_safe, magnitude_of_power(greatest_transformed_log2 - extremes()[1]), -1);
        const Var end("end");
        out("safe_range")(end) = Halide::reinterpret<float>(mux(end, {least, greatest}));

        bound({"weight", "safe_range"});

        //   parallel for a few filters:
        //     for filter, for channel, for vector of taps: keep each tap's largest
        constexpr int filters_per_task = 16;
        const int lanes = i32(std::min<int64_t>(
            static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(taps))), plan_.tile.lanes));
        const Var task("task");
        const Var vector("vector");
        extremes.compute_root();
        filters.compute_root()
            .split(filter_, task, filter_, filters_per_task, Halide::TailStrategy::GuardWithIf)
            .parallel(task)
            .never_partition_all();
        by_tap.compute_at(filters, filter_).bound(tap_, 0, i32(taps));
        by_tap.update()
            .split(tap_, vector, tap_, lanes, Halide::TailStrategy::ShiftInwardsAndBlend)
            .reorder(tap_, channel, vector)
            .vectorize(tap_)
            .never_partition_all();
    }

private:
    Expr weight_at(const Contraction &product, const Expr &channel) const {
        const Expr results = i32(product.result_channels);
        const bool is_forward = !problem_.is_transposed();
        const Expr first = is_forward ? filter_ : filter_ / results * i32(product.source_channels) + channel;
        const Expr second = is_forward ? channel : filter_ % results;

        // PyTorch's order keeps a filter's taps together, so that they make dense vectors.
        const TensorLayout layout = weight_layout(problem_);
        if (problem_.layout != Layout::ascend) {
            return in("weight")(element_at(layout, first, second, 0, 0, tap_));
        }
        const Expr columns = i32(product.width.kernel);
        const Expr rows = i32(product.height.kernel);
        return in("weight")(element_at(layout, first, second, tap_ / (rows * columns), tap_ / columns % rows,
                                       tap_ % columns));
    }

    Var tap_{"tap"}, filter_{"filter"};
};

}  // namespace

GeneratedPipeline generate_safe_range(const Convolution &problem, const ConvolutionPlan &plan,
                                      const PipelineRequest &request) {
    return SafeRangeGenerator::build(problem, plan, request);
}

}  // namespace tilewright
