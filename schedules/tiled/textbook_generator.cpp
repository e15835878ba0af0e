// The direct algorithm as one would write it for an autoscheduler: a padded source, one reduction over the
// tensor's own axes, and no schedule. The contraction's tiles and scatter would leave it nothing to choose.
#include <cstdlib>

#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/source_view.h"
#include "schedules/tiled/transforms.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Var;

class TextbookGenerator : public ConvolutionGenerator<TextbookGenerator> {
public:
    void generate() {
        const Contraction p = make_contraction(problem_, plan_);
        const Shape source = {p.groups * p.source_channels, p.width.source_extent, p.height.source_extent,
                              p.depth.source_extent, p.images};
        const Shape result = {p.groups * p.result_channels, p.width.result_extent, p.height.result_extent,
                              p.depth.result_extent, p.images};
        const Shape sums = {result[0],         p.width.positions, p.height.positions,
                            p.depth.positions, p.phases(),        p.images};
        // Padding gives an axis of one element more.
        Shape window = source;
        for (size_t axis = 0; axis < 3; ++axis) {
            window[1 + axis] += axes_of(p)[axis].reads_padding ? 1 : 0;
        }
        const auto [c, x, y, z, phase_number, image] =
            std::array{Var("c"), Var("x"), Var("y"), Var("z"), Var("phase"), Var("image")};
        const std::vector<Expr> element = {c, x, y, z, image};
        const std::vector<Expr> position = {c, x, y, z, phase_number, image};

        // An autoscheduler may round any loop up, so every index into a buffer is clamped.
        const auto below = [](const Expr &index, Size extent) { return clamp(index, 0, i32(extent) - 1); };
        const Padded column = pad_index(x, p.width, true, source_padding(problem_));
        const Padded row = pad_index(y, p.height, true, source_padding(problem_));
        const Padded plane = pad_index(z, p.depth, true, source_padding(problem_));
        const Expr stored = (*source_)(kept(
            {below(c, source[0]), column.index, row.index, plane.index, below(image, p.images)}, source));
        Func padded("padded");
        const Expr is_inside = column.is_inside && row.is_inside && plane.is_inside;
        padded(kept(element, window)) =
            within(element, window,
                   operand(select(is_inside, stored, cast(stored.type(), 0)), problem_, get_target()));

        const Expr channels = i32(p.source_channels);
        const Expr group = p.groups == 1 ? 0 : c / i32(p.result_channels);
        const auto packed = [&](const Expr &k, const Expr &phase) -> Expr {
            return (*packed_)(p.sets == 1 ? below(c, p.n) : c % i32(p.n), k, below(group, p.sets), 0,
                              below(phase, p.phases()));
        };
        const Shape taps = {p.source_channels, p.width.taps, p.height.taps, p.depth.taps};
        Halide::Region loops;
        for (size_t axis = 0; axis < taps.size(); ++axis) {
            if (axis == 0 || taps[axis] > 1) {
                loops.emplace_back(0, i32(taps[axis]));
            }
        }
        Halide::RDom r(loops, "tap");
        std::array<Expr, 4> tap;
        for (int axis = 0, loop = 0; axis < std::ssize(taps); ++axis) {
            tap[axis] = axis == 0 || taps[axis] > 1 ? Expr(r[loop++]) : 0;
        }

        const StridePhase phase(p, phase_number);
        r.where(within(
            position, sums,
            phase.width.has_tap(tap[1]) && phase.height.has_tap(tap[2]) && phase.depth.has_tap(tap[3])));
        const Expr k =
            ((tap[3] * i32(p.height.taps) + tap[2]) * i32(p.width.taps) + tap[1]) * channels + tap[0];
        const Expr value =
            padded(kept({group * channels + tap[0], phase.width.source_index(x, tap[1]),
                         phase.height.source_index(y, tap[2]), phase.depth.source_index(z, tap[3]), image},
                        window));
        Func sum("sum");
        sum(kept(position, sums)) = within(position, sums, packed(0, 0));
        sum(kept(position, sums)) += within(position, sums, value * packed(1 + k, phase_number));

        const auto position_of = [](const Expr &index, const ProductAxis &axis) {
            return index / i32(axis.result_step);
        };
        const auto phase_of = [](const Expr &index, const ProductAxis &axis) {
            return index % i32(axis.phases);
        };
        const Expr own_phase =
            (phase_of(z, p.depth) * i32(p.height.phases) + phase_of(y, p.height)) * i32(p.width.phases) +
            phase_of(x, p.width);
        const Expr total = sum(kept(
            {c, position_of(x, p.width), position_of(y, p.height), position_of(z, p.depth), own_phase, image},
            sums));
        (*result_)(kept(element, result)) =
            within(element, result, narrow(activate(total, problem_), problem_.dtype, get_target()));

        bound_buffers();
    }

private:
    // Axes of one element only multiply an autoscheduler's search, so they go; but the channel, which comes
    // first here, stays. The rest are put in the order of memory.
    std::vector<Expr> kept(const std::vector<Expr> &index, const Shape &extents) const {
        std::vector<Expr> axes;
        for (size_t axis = 1; axis < index.size(); ++axis) {
            if (axis == (problem_.layout == Layout::channels_first ? 4 : 1)) {
                axes.push_back(index[0]);
            }
            if (extents[axis] > 1) {
                axes.push_back(index[axis]);
            }
        }
        return axes;
    }

    // Sets the variables of those axes to zero.
    static Expr within(const std::vector<Expr> &index, const Shape &extents, Expr value) {
        for (size_t axis = 1; axis < index.size(); ++axis) {
            value = extents[axis] > 1 ? value : Halide::Internal::substitute(index[axis], 0, value);
        }
        return value.type().is_bool() ? Halide::Internal::simplify(value) : value;
    }
};

}  // namespace

GeneratedPipeline generate_textbook(const Problem &problem, const Plan &plan, const Halide::Target &target,
                                    const std::string &name) {
    const auto &[autoscheduler, cores] = std::get<ConvolutionPlan>(plan).autoscheduler;
    Halide::AutoschedulerParams parameters(autoscheduler, {{"parallelism", std::to_string(cores)}});
    if (autoscheduler == "Adams2019") {
        // Its default, five passes with a beam of 32, does twenty times the work. This process lowers nothing
        // else.
        parameters.extra["beam_size"] = "8";
        setenv("HL_NUM_PASSES", "1", 1);
        setenv("HL_NUM_THREADS", "1", 1);
    }
    return TextbookGenerator::build(problem, plan, target, name, parameters);
}

}  // namespace tilewright
