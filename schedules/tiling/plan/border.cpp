#include "schedules/tiling/plan/border.h"

namespace tilewright {
namespace {

// The tile's window must hold the output's gradient, which may be no longer than the input's.
bool one_tile_spans(const SizedAxis &conv, int64_t tile_outputs) {
    return tile_outputs > 1 && conv.input.is(tile_outputs) && conv.stride.is(1) && conv.dilation.is(1) &&
           surely(below(conv.padding.begin + conv.padding.end, conv.kernel));
}

BorderAxis border_axis(const SizedAxis &conv, PadMode mode, int64_t tile_outputs) {
    BorderAxis axis{conv, pad_gradient_axis(conv.input, conv.padding, mode), {}, {{0, conv.input, {}}}};
    if (axis.pad.borders.empty()) {
        return axis;
    }
    // This gives the two borders in order. If they meet, it gives one range and an empty one.
    const Term &a = axis.pad.borders.front();
    const Term &b = axis.pad.borders.back();
    const Size begin = lesser(a.begin, b.begin);
    const Size end = greater(a.end, b.end);
    const Size meet = at_most(greater(a.begin, b.begin), lesser(a.end, b.end));
    const Size gap_begin = choose(meet, end, lesser(a.end, b.end));
    const Size gap_end = choose(meet, end, greater(a.begin, b.begin));
    axis.is_absorbed = one_tile_spans(conv, tile_outputs);
    if (!axis.is_absorbed) {
        axis.border = {{begin, gap_begin, {}}, {gap_end, end, {}}};
        axis.rest = {{0, begin, {}}, {gap_begin, gap_end, {}}, {end, conv.input, {}}};
    }
    axis.most_sources =
        1 + choose(&a == &b ? Size(0) : meet, a.repeat + b.repeat, greater(a.repeat, b.repeat));
    return axis;
}

}  // namespace

Size length_of(const std::vector<Segment> &segments) {
    Size length = 0;
    for (const Segment &segment : segments) {
        length = length + greater(segment.end - segment.begin, 0);
    }
    return length;
}

Border::Border(const Convolution &problem, const ConvolutionPlan &either_pass) {
    const auto *second = std::get_if<BorderPass>(&either_pass.pass);
    const Patch transform = second != nullptr ? second->first_transform : either_pass.transform;
    const std::array tile_outputs = {transform.planes, transform.rows, transform.columns};
    const Dimensions sizes(problem);
    const bool is_input_gradient = problem.kind == Convolution::grad_input;
    for (int i = 0; i < 3; ++i) {
        axes[i] = border_axis(is_input_gradient ? sizes.axes[i] : SizedAxis{}, problem.mode, tile_outputs[i]);
    }
    if (std::holds_alternative<BorderFallbackPass>(either_pass.pass)) {
        // The first slab is then the whole image, and leaves nothing for the others.
        axes[0].border = {{0, axes[0].conv.input, {}}};
        axes[0].rest.clear();
    }
}

std::array<std::vector<Segment>, 3> Border::slab(size_t number) const {
    std::array<std::vector<Segment>, 3> indices;
    for (size_t i = 0; i < axes.size(); ++i) {
        indices[i] = i < number    ? axes[i].rest
                     : i == number ? axes[i].border
                                   : std::vector{Segment{0, axes[i].conv.input, {}}};
    }
    return indices;
}

Size Border::positions() const {
    Size all = 0;
    for (size_t number = 0; number < axes.size(); ++number) {
        const auto indices = slab(number);
        all = all + length_of(indices[0]) * length_of(indices[1]) * length_of(indices[2]);
    }
    return all;
}

}  // namespace tilewright
