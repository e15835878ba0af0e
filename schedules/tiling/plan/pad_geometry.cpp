#include "schedules/tiling/plan/pad_geometry.h"

#include <algorithm>
#include <set>
#include <utility>

#include "problem/layout.h"
#include "schedules/tiling/plan/cutting.h"
#include "support/integers.h"

namespace tilewright {
namespace {

PadAxis pad_axis(Size extent, BasicPadding<Size> padding, PadMode mode) {
    const PadTerms terms(extent, padding, mode);
    PadAxis axis;
    axis.source_extent = extent;
    axis.result_extent = terms.padded_extent;
    axis.interior = terms.interior;
    axis.borders = terms.borders;

    axis.is_dynamic = !(padding.begin + extent + padding.end).is_known();
    axis.is_regular = at_most(0, lesser(padding.begin, padding.end));
    axis.regular_segments = {{padding.begin, padding.begin + extent, {axis.interior}}};
    // The borders of a constant pad lie where those of any other mode do, but they have no source.
    const bool fills = mode == PadMode::constant;
    for (const Term &border : PadTerms(extent, padding, fills ? PadMode::replicate : mode).borders) {
        axis.regular_segments.push_back({border.begin, border.end, std::vector(fills ? 0 : 1, border)});
    }
    return axis;
}

SizedPatch extents(const PadGeometry &pad, Size PadAxis::*extent) {
    SizedPatch patch = {1, pad.axes[1].*extent, pad.axes[0].*extent * pad.pixel};
    for (size_t axis = 2; axis < pad.axes.size(); ++axis) {
        patch.planes = patch.planes * pad.axes[axis].*extent;
    }
    return patch;
}

}  // namespace

std::vector<Term> PadAxis::terms() const {
    std::vector<Term> all = borders;
    if (!interior.empty()) {
        all.insert(all.begin(), interior);
    }
    return all;
}

std::vector<Segment> PadAxis::segments(int64_t most_plain) const {
    std::set<int64_t> cuts = {result_extent};
    for (const Term &term : terms()) {
        cuts.insert({term.begin, term.end});
    }
    cuts.erase(0);

    std::vector<Segment> found;
    int64_t begin = 0;
    for (const int64_t end : cuts) {
        Segment segment{std::exchange(begin, end), end, terms()};
        std::erase_if(segment.terms, [&](const Term &term) { return term.begin >= end || term.end < end; });
        found.push_back(segment);
    }
    const auto is_plain = [&](const Segment &segment) { return segment.terms == std::vector{interior}; };
    if (std::ranges::count_if(found, is_plain) > most_plain) {
        std::erase_if(found, is_plain);
        found.insert(found.begin(), {interior.begin, interior.end, {interior}});
    }
    return found;
}

Segment PadAxis::whole() const {
    return {0, result_extent, terms(),
            is_dynamic || !borders.empty() || interior.begin > 0 || interior.end < result_extent};
}

std::optional<Segment> PadAxis::blended(int64_t f32_lanes) const {
    constexpr int64_t most_repeats = 4;
    const auto is_thick = [&](const Term &border) {
        return border.repeat > most_repeats || border.end - border.begin > f32_lanes;
    };
    if (is_dynamic || borders.empty() || interior.begin > 0 || interior.end < result_extent ||
        result_extent > most_blended_vectors * f32_lanes || std::ranges::any_of(borders, is_thick)) {
        return std::nullopt;
    }
    Segment row = {0, result_extent, {interior}};
    const bool overlap =
        borders.front().begin < borders.back().end && borders.back().begin < borders.front().end;
    for (const Term &border : borders) {
        const int64_t first = overlap ? std::ssize(row.blends) : 0;
        row.blends.resize(greater(std::ssize(row.blends), first + border.repeat));
        for (int64_t copy = 0; copy < border.repeat; ++copy) {
            row.blends[first + copy].push_back(
                {border.begin, border.end, border.origin + copy, border.slope});
        }
    }
    return row;
}

bool Segment::runs_forward() const {
    return !is_mixed && std::ranges::all_of(terms, [](const Term &term) { return term.slope == 1; });
}

Size Segment::sources() const {
    return source_count(terms);
}

SizedPatch PadGeometry::source_extents() const {
    return extents(*this, &PadAxis::source_extent);
}

SizedPatch PadGeometry::result_extents() const {
    return extents(*this, &PadAxis::result_extent);
}

bool PadGeometry::is_interior(const std::vector<Segment> &segments, size_t count) const {
    for (size_t i = 0; i < std::min(count, axes.size()); ++i) {
        const Segment &segment = segments[i];
        if (segment.terms.size() != 1 || !segment.runs_forward() || !segment.blends.empty() ||
            !segment.terms[0].origin.is_same_as(axes[i].interior.origin)) {
            return false;
        }
    }
    return true;
}

PadAxis pad_gradient_axis(Size extent, BasicPadding<Size> padding, PadMode mode) {
    PadAxis axis = pad_axis(extent, padding, mode);
    std::swap(axis.source_extent, axis.result_extent);
    axis.interior = inverse(axis.interior);
    std::ranges::transform(axis.borders, axis.borders.begin(), inverse);

    axis.regular_segments = {{0, extent, {axis.interior}}};
    for (const Term &border : axis.borders) {
        axis.regular_segments.push_back({border.begin, border.end, {axis.interior, border}});
    }
    if (axis.borders.size() == 2) {
        const Term &a = axis.borders[0];
        const Term &b = axis.borders[1];
        axis.is_regular = axis.is_regular * at_most(lesser(a.end, b.end), greater(a.begin, b.begin));
    }
    return axis;
}

PadGeometry make_pad_geometry(const Pad &problem) {
    std::vector<int> order = memory_order(static_cast<int>(problem.input.size()), problem.layout);
    std::ranges::reverse(order);

    const Dimensions sizes(problem);
    PadGeometry pad;
    std::vector<PadAxis> &axes = pad.axes;
    bool after_unpadded = false;
    for (const int index : order) {
        Size extent = sizes.input[index];
        const bool unpadded = sizes.padding[index].begin.is(0) && sizes.padding[index].end.is(0);
        if (unpadded && axes.empty()) {
            pad.pixel = pad.pixel * extent;
            continue;
        }
        if (std::exchange(after_unpadded, unpadded) && unpadded) {
            extent = extent * axes.back().result_extent;
            axes.pop_back();
        }
        axes.push_back((problem.is_gradient() ? pad_gradient_axis : pad_axis)(extent, sizes.padding[index],
                                                                              problem.mode));
    }
    axes.resize(std::max<size_t>(axes.size(), 2));
    return pad;
}

std::vector<PadBlockAxis> pad_block_grid(const PadGeometry &pad, const Patch &planned) {
    // With dynamic sizes a block is whole rows, of about as many elements as were planned.
    const SizedPatch whole = pad.result_extents();
    SizedPatch pad_block = planned;
    if (!whole.positions().is_known()) {
        pad_block.columns = whole.columns;
        pad_block.rows = even_size(whole.rows, planned.positions() / pad_block.columns);
        pad_block.planes = planned.positions() / (pad_block.rows * pad_block.columns);
    }

    std::vector<PadBlockAxis> grid;
    Size planes = pad_block.planes;
    for (const PadAxis &axis : pad.axes) {
        const Size extent = grid.empty() ? whole.columns : axis.result_extent;
        Size size = grid.empty() ? pad_block.columns : pad_block.rows;
        if (grid.size() >= 2) {
            size = even_size(extent, planes);
            planes = planes / extent;
        }
        grid.push_back(
            {size, ceil_div(extent, size), grid.empty() ? Size(1) : grid.back().stride * grid.back().count});
    }
    return grid;
}

Size pad_block_count(const PadGeometry &pad, const Patch &pad_block) {
    const PadBlockAxis outermost = pad_block_grid(pad, pad_block).back();
    return outermost.stride * outermost.count;
}

}  // namespace tilewright
