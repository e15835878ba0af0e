// The largest magnitudes of the source in each output's window and in each Winograd tile, which the guards
// compare. See schedules/tiling/plan/guard_geometry.h.
//
// A magnitude is held as the bits of a positive f32, in an int. Those order as the numbers do, with NaN above
// infinity, whatever Halide assumes of floats.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/guard_geometry.h"

namespace tilewright {

// A guard's stages cover one patch, and all end with the variables (phase, set, patch).
struct MagnitudeStages : TileVars {
    Halide::Var lane{"lane"}, x{"x"}, y{"y"}, z{"z"}, plane{"plane"};  // Within the footprint.
    // These number a patch's rows of tiles, counting on through its planes, and the outputs along such a row.
    Halide::Var row{"row"}, output{"output"};
    Halide::Var phase{"phase"}, set{"set"}, patch{"patch"};

    // The maximum over a group's channels takes two steps. The first fills a vector, with columns of a planar
    // source or else with channels, and the second gives each pixel its own number.
    Halide::Func vector_peaks;  // (x, y, z, plane, ...) in a strip, or else (lane, x, y, z, plane, ...)
    Halide::RVar channel;
    Halide::Func largest_lane;  // (x, y, z, plane, ...), where the vector holds channels.
    Halide::RVar peak_lane;
    Halide::Func peaks;  // (x, y, z, plane, ...)

    // The maxima over windows and over tiles are separable. These are their stages along the depth and the
    // height, and each is a Func of (x, ...).
    std::vector<Halide::Func> depth_maxima, height_maxima;

    Halide::Func tiles;  // (output, row, ...): the largest magnitude in the output's tile.

    // These two are expressions of `output_index`.
    Halide::Expr window;
    Halide::Expr is_stored;  // Tiles and patches may reach past the result.

    std::vector<Halide::Var> output_index() const {
        return {output, in_tile[1], in_tile[2], row, phase, set, patch};
    }
};

// Gives the magnitude of an element of a tensor of `type`, as it is stored.
Halide::Expr magnitude_of(const Halide::Expr &stored, DataType type, const Halide::Target &target);

// These convert between a magnitude and its logarithm, rounded down.
inline constexpr int magnitude_exponent_shift = 23;
inline constexpr int magnitude_exponent_bias = 127;
constexpr int magnitude_of_power(int log2) {
    return (log2 + magnitude_exponent_bias) << magnitude_exponent_shift;
}
inline Halide::Expr magnitude_of_power(const Halide::Expr &log2) {
    // Halide would multiply out a signed sum, and find that its constant overflows.
    return Halide::reinterpret<int>(Halide::cast<uint32_t>(log2 + magnitude_exponent_bias)
                                    << magnitude_exponent_shift);
}
inline Halide::Expr log2_of_magnitude(const Halide::Expr &magnitude) {
    return (magnitude >> magnitude_exponent_shift) - magnitude_exponent_bias;
}

MagnitudeStages define_magnitudes(const Convolution &problem, const Geometry &geometry,
                                  const Halide::Target &target, const ReadElement &read);

// Computes the magnitudes at `level` for `per_output`, a Func of `output_index` that reads them, which is
// computed there too. Their memory belongs to `task_level`.
void schedule(MagnitudeStages &stages, Halide::Func per_output, const Geometry &geometry,
              const Halide::LoopLevel &level, const Halide::LoopLevel &task_level);

}  // namespace tilewright
