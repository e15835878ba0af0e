#include "schedules/tiled/magnitudes.h"

#include "generators/elements.h"
#include "generators/numerics.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/source_view.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;

// Without its sign, a stored number orders as its magnitude does, so the scan need not widen it.
Expr without_sign(const Expr &stored) {
    const Halide::Type bits = Halide::Int(stored.type().bits());
    return reinterpret(bits, stored) & bits.max();
}

// One axis of the footprint, as a stride phase's tiles read it.
class TileReader {
public:
    using Values = std::function<Expr(const Expr &index)>;

    TileReader(AxisPhase phase, FootprintAxis footprint) : phase_(std::move(phase)), footprint_(footprint) {}

    // Where the footprint's element lies in the source, for a patch that starts at position `first`.
    Expr source_index(const Expr &first, const Expr &index) const {
        const int points = i32(axis().points());
        const Expr taps = i32(axis().taps);
        return footprint_.is_shared ? phase_.source_index(first, 0) + index
                                    : phase_.source_index(first + index / points / taps,
                                                          index / points % taps, index % points);
    }

    // The largest of all that the transform of the tile at `position` mixes.
    Expr tile_maximum(const Expr &position, const Values &values) const {
        return over_taps(axis().points(), [&](const Expr &tap, int element) {
            const Expr value = values(index_of(position, tap, element));
            return axis().is_transformed() ? value : select(phase_.has_tap(tap), value, 0);
        });
    }

    // The largest of what one output of that tile depends on.
    Expr window_maximum(const Expr &position, const Expr &output, const Values &values) const {
        if (axis().absorbed_mode != PadMode::constant) {
            const std::vector<int> windows = windows_as_bits(axis());
            const Expr window = mux(output, std::vector<Expr>(windows.begin(), windows.end()));
            return over_taps(axis().points(), [&](const Expr &tap, int element) {
                return select((window & (1 << element)) != 0, values(index_of(position, tap, element)), 0);
            });
        }
        return over_taps(axis().points() - axis().outputs + 1, [&](const Expr &tap, int offset) {
            return select(phase_.has_tap(tap + offset * i32(axis().position_step)),
                          values(index_of(position, tap, output + offset)), 0);
        });
    }

private:
    const ProductAxis &axis() const { return phase_.axis(); }

    Expr index_of(const Expr &position, const Expr &tap, const Expr &element) const {
        return footprint_.is_shared
                   ? (position * i32(axis().outputs) + element) * i32(axis().position_step) + tap
                   : (position * i32(axis().taps) + tap) * i32(axis().points()) + element;
    }

    // The largest of `count` terms at each of the axis's taps. A few taps are written out, and many get a
    // loop.
    Expr over_taps(int64_t count, const std::function<Expr(const Expr &tap, int number)> &term) const {
        const bool loops = axis().taps > most_winograd_points;
        const RDom looped(0, i32(axis().taps));
        Expr largest;
        for (int tap = 0; tap < (loops ? Size(1) : axis().taps); ++tap) {
            for (int number = 0; number < count; ++number) {
                const Expr value = term(loops ? Expr(looped) : tap, number);
                largest = largest.defined() ? max(largest, value) : value;
            }
        }
        return loops ? maximum(looped, largest) : largest;
    }

    AxisPhase phase_;
    FootprintAxis footprint_;
};

class MagnitudeDefinition {
public:
    MagnitudeDefinition(const Convolution &problem, const Geometry &geometry)
        : problem_(problem),
          geometry_(geometry),
          product_(geometry.product),
          guard_(geometry),
          phase_(product_, s_.phase),
          origin_(patch_origin(geometry, s_.patch)),
          width_(phase_.width, guard_.footprint[0]),
          height_(phase_.height, guard_.footprint[1]),
          depth_(phase_.depth, guard_.footprint[2]) {}

    MagnitudeStages define(const Halide::Target &target, const ReadElement &read) {
        define_peaks(read);
        const Expr plane = geometry_.is_stacked() ? s_.row / i32(geometry_.patch.rows) : 0;
        const Expr row = geometry_.is_stacked() ? s_.row % i32(geometry_.patch.rows) : s_.row;
        const auto widened = [&](const Expr &peak) {
            return magnitude_of(reinterpret(buffer_type(problem_.dtype), peak), problem_.dtype, target);
        };
        s_.window = widened(define_window_maxima(plane, row));
        s_.tiles = Func("tile_peaks");
        s_.tiles(at({s_.output, s_.row})) = widened(define_tile_maxima(plane, row));

        const auto is_inside = [](const AxisPhase &phase, const Expr &position, const Expr &in_tile) {
            return phase.result_index(position, in_tile) < i32(phase.axis().result_extent);
        };
        s_.is_stored =
            origin_.plane + plane < i32(product_.planes()) &&
            is_inside(phase_.depth, (origin_.plane + plane) % i32(product_.depth.positions), s_.in_tile[2]) &&
            is_inside(phase_.height, origin_.row + row, s_.in_tile[1]) &&
            is_inside(phase_.width, origin_.column + column(), in_column());
        return s_;
    }

private:
    Expr column() const { return s_.output / i32(product_.width.outputs); }
    Expr in_column() const { return s_.output % i32(product_.width.outputs); }

    std::vector<Expr> at(std::vector<Expr> index) const {
        index.insert(index.end(), {s_.phase, s_.set, s_.patch});
        return index;
    }

    // The guard must see just what the transform sees, so it pads the source in the same way.
    void define_peaks(const ReadElement &read) {
        const PadMode mode = source_padding(problem_);
        const Expr plane = min(origin_.plane + s_.plane, i32(product_.planes()) - 1);
        const Expr depth = i32(product_.depth.positions);
        const Padded x = pad_index(width_.source_index(origin_.column, s_.x), product_.width, true, mode);
        const Padded y = pad_index(height_.source_index(origin_.row, s_.y), product_.height, true, mode);
        const Padded z = pad_index(depth_.source_index(plane % depth, s_.z), product_.depth, true, mode);
        const Expr is_inside = x.is_inside && y.is_inside && z.is_inside;
        const int channels = i32(int64_t{product_.source_channels});
        const auto value = [&](const Expr &channel, const Expr &column) {
            return without_sign(read({plane / depth, s_.set * channels + channel, z.index, y.index, column}));
        };

        const std::vector<Expr> pixel = at({s_.x, s_.y, s_.z, s_.plane});
        const Expr zero = cast(value(0, 0).type(), 0);
        s_.vector_peaks = Func("vector_peaks");
        s_.peaks = Func("peaks");
        if (may_be(guard_.strip_columns)) {
            const Expr columns = i32(guard_.strip_columns);
            const Expr first = clamp(phase_.width.source_index(origin_.column, 0), 0,
                                     i32(product_.width.source_extent) - columns);
            const RDom channel(0, channels, "channel");
            s_.channel = channel.x;
            s_.vector_peaks(pixel) = zero;
            s_.vector_peaks(pixel) = max(s_.vector_peaks(pixel), value(channel, first + s_.x));
            s_.peaks(pixel) = select(
                is_inside,
                s_.vector_peaks(at({clamp(x.index - first, 0, columns - 1), s_.y, s_.z, s_.plane})), zero);
            return;
        }
        const int lanes = i32(guard_.scanned_lanes);
        const RDom vector(0, i32(ceil_div(channels, lanes)), "channel");
        const RDom lane(0, lanes, "peak_lane");
        const auto in_pixel = [&](const Expr &index) { return at({index, s_.x, s_.y, s_.z, s_.plane}); };
        s_.channel = vector.x;
        s_.peak_lane = lane.x;
        s_.vector_peaks(in_pixel(s_.lane)) = zero;
        s_.vector_peaks(in_pixel(s_.lane)) =
            max(s_.vector_peaks(in_pixel(s_.lane)),
                value(min(vector * lanes, channels - lanes) + s_.lane, x.index));
        s_.largest_lane = Func("largest_lane");
        s_.largest_lane(pixel) = zero;
        s_.largest_lane(pixel) = max(s_.largest_lane(pixel), s_.vector_peaks(in_pixel(lane)));
        s_.peaks(pixel) = select(is_inside, s_.largest_lane(pixel), zero);
    }

    Expr peak(const Expr &z) const { return s_.peaks(at({s_.x, s_.y, z, s_.plane})); }

    Expr define_window_maxima(const Expr &plane, const Expr &row) {
        const Expr tile_y = s_.in_tile[1];
        const Expr tile_z = s_.in_tile[2];
        Func along_z = s_.depth_maxima.emplace_back("windows_along_z");
        along_z(at({s_.x, s_.y, tile_z, s_.plane})) =
            depth_.window_maximum(0, tile_z, [&](const Expr &z) { return peak(z); });
        Func along_y = s_.height_maxima.emplace_back("windows_along_y");
        along_y(at({s_.x, tile_y, tile_z, s_.row})) = height_.window_maximum(
            row, tile_y, [&](const Expr &y) -> Expr { return along_z(at({s_.x, y, tile_z, plane})); });
        return width_.window_maximum(column(), in_column(), [&](const Expr &x) -> Expr {
            return along_y(at({x, tile_y, tile_z, s_.row}));
        });
    }

    Expr define_tile_maxima(const Expr &plane, const Expr &row) {
        Func along_z = s_.depth_maxima.emplace_back("tiles_along_z");
        along_z(at({s_.x, s_.y, s_.plane})) = depth_.tile_maximum(0, [&](const Expr &z) { return peak(z); });
        Func along_y = s_.height_maxima.emplace_back("tiles_along_y");
        along_y(at({s_.x, s_.row})) =
            height_.tile_maximum(row, [&](const Expr &y) -> Expr { return along_z(at({s_.x, y, plane})); });
        return width_.tile_maximum(column(), [&](const Expr &x) -> Expr { return along_y(at({x, s_.row})); });
    }

    const Convolution &problem_;
    const Geometry &geometry_;
    const Contraction &product_;
    GuardGeometry guard_;
    MagnitudeStages s_;
    StridePhase phase_;
    Position origin_;
    TileReader width_, height_, depth_;
};

}  // namespace

Expr magnitude_of(const Expr &stored, DataType type, const Halide::Target &target) {
    return without_sign(widen(stored, type, target));
}

MagnitudeStages define_magnitudes(const Convolution &problem, const Geometry &geometry,
                                  const Halide::Target &target, const ReadElement &read) {
    return MagnitudeDefinition(problem, geometry).define(target, read);
}

}  // namespace tilewright
