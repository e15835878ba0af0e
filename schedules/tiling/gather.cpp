#include "schedules/tiling/gather.h"

#include <algorithm>

#include "problem/layout.h"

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
    const auto tail = [&](int64_t origin, int64_t slope) { return term(before + extent, padded, origin, slope); };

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

GatherAxis gradient_of(GatherAxis axis) {
    std::swap(axis.source_extent, axis.result_extent);
    axis.interior = inverse(axis.interior);
    std::ranges::transform(axis.borders, axis.borders.begin(), inverse);
    return axis;
}

// Each border takes its side off the interior, leaving the longer part.
void find_plain_range(GatherAxis &axis) {
    int64_t begin = axis.interior.begin;
    int64_t end = axis.interior.end;
    for (const Term &border : axis.borders) {
        if (border.begin - begin < end - border.end) {
            begin = std::max(begin, border.end);
        } else {
            end = std::min(end, border.begin);
        }
    }
    axis.plain_begin = begin < end ? begin : 0;
    axis.plain_end = begin < end ? end : 0;
}

GatherAxis gather_axis(const Problem &problem, int64_t extent, Padding padding) {
    GatherAxis axis = pad_axis(extent, padding, problem.mode);
    if (problem.is_gradient()) {
        axis = gradient_of(axis);
    }
    find_plain_range(axis);
    return axis;
}

}  // namespace

std::vector<Term> GatherAxis::terms() const {
    std::vector<Term> all = borders;
    if (!interior.empty()) {
        all.insert(all.begin(), interior);
    }
    return all;
}

int64_t GatherAxis::most_sources() const {
    const std::vector<Term> all = terms();
    int64_t most = 1;
    for (const Term &at : all) {
        int64_t count = 0;
        for (const Term &term : all) {
            count += term.begin <= at.begin && at.begin < term.end ? term.repeat : 0;
        }
        most = std::max(most, count);
    }
    return most;
}

int64_t Gather::source_planes() const {
    int64_t count = 1;
    for (const GatherAxis &axis : planes) {
        count *= axis.source_extent;
    }
    return count;
}

int64_t Gather::result_planes() const {
    int64_t count = 1;
    for (const GatherAxis &axis : planes) {
        count *= axis.result_extent;
    }
    return count;
}

Gather make_gather(const Problem &problem) {
    std::vector<int> order = memory_order(static_cast<int>(problem.input.size()), problem.layout);
    std::ranges::reverse(order);

    Gather gather;
    std::vector<GatherAxis> axes;
    for (const int index : order) {
        int64_t extent = problem.input[index];
        const bool unpadded = problem.padding[index] == Padding{};
        if (unpadded && axes.empty()) {
            gather.pixel *= extent;
            continue;
        }
        if (unpadded && axes.back().is_identity()) {
            extent *= axes.back().result_extent;
            axes.pop_back();
        }
        axes.push_back(gather_axis(problem, extent, problem.padding[index]));
    }
    axes.resize(std::max<size_t>(axes.size(), 2));
    gather.columns = axes[0];
    gather.rows = axes[1];
    gather.planes.assign(axes.begin() + 2, axes.end());
    return gather;
}

}  // namespace tilewright
