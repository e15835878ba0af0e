#include "schedules/tiled/border_view.h"

#include <algorithm>

#include "generators/padding.h"
#include "problem/shapes.h"
#include "schedules/tiled/buffers.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiled/source_view.h"

namespace tilewright {
namespace {

using Halide::Expr;

SpatialIndex unflatten(const Expr &flat, Size height, Size width) {
    return {flat / i32(height * width), flat / i32(width) % i32(height), flat % i32(width)};
}

Expr nth_index(const std::vector<Segment> &segments, const Expr &n) {
    Expr index = 0;
    Size passed = 0;
    for (const Segment &segment : segments) {
        index = select(n >= i32(passed), n + i32(segment.begin - passed), index);
        passed = passed + (segment.end - segment.begin);
    }
    return index;
}

}  // namespace

SpatialIndex border_element(const Border &border, const Expr &position) {
    SpatialIndex element = {0, 0, 0};
    Size passed = 0;
    for (size_t number = 0; number < border.axes.size(); ++number) {
        const auto slab = border.slab(number);
        const Size size = length_of(slab[0]) * length_of(slab[1]) * length_of(slab[2]);
        if (size.is(0)) {
            continue;
        }
        const SpatialIndex n = unflatten(position - i32(passed), length_of(slab[1]), length_of(slab[2]));
        for (size_t i = 0; i < element.size(); ++i) {
            element[i] = select(position >= i32(passed), nth_index(slab[i], n[i]), element[i]);
        }
        passed = passed + size;
    }
    return element;
}

SpatialIndex border_tap(const Border &border, const Expr &tap) {
    return unflatten(tap, border.axes[1].conv.kernel, border.axes[2].conv.kernel);
}

void define_border_source(ContractionStages &s, const Convolution &problem, const Geometry &geometry,
                          const ReadElement &read) {
    const Border border(problem, geometry.plan);
    const Position origin = patch_origin(geometry, s.patch);
    const SpatialIndex element =
        border_element(border, min(origin.column + s.x, i32(border.positions() - 1)));
    Halide::Region most_copies;
    for (int i = 0; i < 3; ++i) {
        most_copies.emplace(most_copies.begin(), 0, i32(border.axes[i].most_sources));
        const Segment whole = border.axes[i].pad.whole();
        const auto [padded, exists] = nth_source(whole.terms, element[i], s.c, !whole.is_mixed);
        Halide::Func &places = s.padded_places.emplace_back(std::string("padded_") + "zyx"[i]);
        places(s.c, s.x, s.patch) = select(exists, padded, -1);
    }

    // Gives the window in which a tap met a copy of the element at `position`, and drops from the domain the
    // copies that the tap never met.
    const auto window_of = [&](Halide::RDom &copy, const Expr &position, const Expr &tap_number) {
        const SpatialIndex tap = border_tap(border, tap_number);
        SpatialIndex window;
        for (int i = 0; i < 3; ++i) {
            const SizedAxis &conv = border.axes[i].conv;
            const Expr start = s.padded_places[i](copy[2 - i], position, s.patch) -
                               tap[i] * i32(conv.kernel.is(1) ? Size(1) : conv.dilation);
            window[i] = start / i32(conv.stride);
            copy.where(start % i32(conv.stride) == 0 && window[i] >= 0 &&
                       window[i] < i32(conv_output_extent(conv)));
        }
        return window;
    };
    Halide::RDom copy(most_copies, "copy");
    s.copies = {copy[0], copy[1], copy[2]};
    const SpatialIndex window = window_of(copy, s.x, s.chunk / i32(geometry.runs));

    if (geometry.skips_border_taps()) {
        most_copies.emplace_back(0, i32(geometry.plan.tile.m));
        Halide::RDom in_tile(most_copies, "copy_in_tile");
        window_of(in_tile, in_patch(geometry, in_tile[3], s.m_tile).column, s.slice);
        s.meetings = Halide::Func("meetings");
        s.meetings(s.slice, s.m_tile, s.patch) = 0;
        // Any positive term would do, as long as it names the domain.
        s.meetings(s.slice, s.m_tile, s.patch) += 1 + in_tile[3];
    }

    const SourceChannel channel = source_channel(geometry, s);
    const ElementIndex at = {origin.plane, channel.index, window[0], window[1], window[2]};
    const std::vector<Halide::Var> index = {s.c, s.n_tile, s.x, s.y, s.chunk, s.phase, s.set, s.patch};
    s.source = Halide::Func("source_panel");
    s.source(index) = 0.0F;
    s.source(index) += strict_float(select(channel.exists, read(at), 0.0F));
}

}  // namespace tilewright
