#include "schedules/tiling/gather.h"

#include <algorithm>
#include <set>
#include <utility>

#include "problem/integers.h"
#include "problem/layout.h"
#include "schedules/tiling/steps.h"

namespace tilewright {
namespace {

// Cropping moves no mirror and no edge, but it does move the ends that a circular pad wraps around.
GatherAxis pad_axis(int64_t extent, Padding padding, PadMode mode) {
    const auto [before, after] = padding;
    const int64_t padded = before + extent + after;
    const int64_t kept = extent + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    const auto term = [&](int64_t begin, int64_t end, int64_t origin, int64_t slope) {
        return Term{std::max<int64_t>(begin, 0), std::min(end, padded), origin, slope};
    };
    const auto head = [&](int64_t origin, int64_t slope) { return term(0, before, origin, slope); };
    const auto tail = [&](int64_t origin, int64_t slope) {
        return term(before + extent, padded, origin, slope);
    };

    GatherAxis axis;
    axis.source_extent = extent;
    axis.result_extent = padded;
    axis.interior = term(before, before + extent, -before, 1);
    switch (mode) {
    case PadMode::constant: break;
    case PadMode::reflect: axis.borders = {head(before, -1), tail(before + 2 * extent - 2, -1)}; break;
    case PadMode::symmetric: axis.borders = {head(before - 1, -1), tail(before + 2 * extent - 1, -1)}; break;
    case PadMode::replicate: axis.borders = {head(0, 0), tail(extent - 1, 0)}; break;
    case PadMode::circular: axis.borders = {head(kept - before, 1), tail(-kept - before, 1)}; break;
    }
    std::erase_if(axis.borders, [](const Term &border) { return border.empty(); });
    return axis;
}

Term inverse(const Term &term) {
    const int64_t count = term.end - term.begin;
    if (term.slope == 0) {
        return {term.origin, term.origin + 1, term.begin, 0, count};
    }
    const int64_t first = term.slope > 0 ? term.origin + term.begin : term.origin - (term.end - 1);
    return {first, first + count, -term.origin * term.slope, term.slope};
}

Patch extents(const Gather &gather, int64_t GatherAxis::*extent) {
    Patch patch = {1, gather.axes[1].*extent, gather.axes[0].*extent * gather.pixel};
    for (size_t axis = 2; axis < gather.axes.size(); ++axis) {
        patch.planes *= gather.axes[axis].*extent;
    }
    return patch;
}

}  // namespace

std::vector<Term> GatherAxis::terms() const {
    std::vector<Term> all = borders;
    if (!interior.empty()) {
        all.insert(all.begin(), interior);
    }
    return all;
}

std::vector<Segment> GatherAxis::segments(int64_t most_plain) const {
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

int64_t Segment::sources() const {
    int64_t count = 0;
    for (const Term &term : terms) {
        count += term.repeat;
    }
    return count;
}

Patch Gather::source_extents() const {
    return extents(*this, &GatherAxis::source_extent);
}

Patch Gather::result_extents() const {
    return extents(*this, &GatherAxis::result_extent);
}

GatherAxis pad_gradient_axis(int64_t extent, Padding padding, PadMode mode) {
    GatherAxis axis = pad_axis(extent, padding, mode);
    std::swap(axis.source_extent, axis.result_extent);
    axis.interior = inverse(axis.interior);
    std::ranges::transform(axis.borders, axis.borders.begin(), inverse);
    return axis;
}

Gather make_gather(const Problem &problem) {
    std::vector<int> order = memory_order(static_cast<int>(problem.input.size()), problem.layout);
    std::ranges::reverse(order);

    Gather gather;
    std::vector<GatherAxis> &axes = gather.axes;
    bool after_unpadded = false;
    for (const int index : order) {
        int64_t extent = problem.input[index];
        const bool unpadded = problem.padding[index] == Padding{};
        if (unpadded && axes.empty()) {
            gather.pixel *= extent;
            continue;
        }
        if (std::exchange(after_unpadded, unpadded) && unpadded) {
            extent *= axes.back().result_extent;
            axes.pop_back();
        }
        axes.push_back((problem.is_gradient() ? pad_gradient_axis : pad_axis)(extent, problem.padding[index],
                                                                              problem.mode));
    }
    axes.resize(std::max<size_t>(axes.size(), 2));
    return gather;
}

std::vector<FoldAxis> fold_grid(const Gather &gather, const Patch &fold) {
    std::vector<FoldAxis> grid;
    int64_t planes = fold.planes;
    for (const GatherAxis &axis : gather.axes) {
        const int64_t extent = axis.result_extent * (grid.empty() ? gather.pixel : 1);
        int64_t size = grid.empty() ? fold.columns : fold.rows;
        if (grid.size() >= 2) {
            size = even_size(extent, planes);
            planes /= extent;
        }
        grid.push_back(
            {size, ceil_div(extent, size), grid.empty() ? 1 : grid.back().stride * grid.back().count});
    }
    return grid;
}

int64_t fold_count(const Gather &gather, const Patch &fold) {
    const FoldAxis outermost = fold_grid(gather, fold).back();
    return outermost.stride * outermost.count;
}

}  // namespace tilewright
