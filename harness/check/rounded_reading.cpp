#include "harness/check/rounded_reading.h"

#include <cmath>

namespace tilewright {
namespace {

// One operation on two f32s that is done in f64 and then rounded gives what it does in f32, and no compiler
// can fuse it with the next.
template <typename Number>
double f32(Number value) {
    return static_cast<float>(value);
}

double coordinate(const RoundedCoordinate &rounded, double s, int64_t extent, int64_t result, double i) {
    using enum RoundedCoordinate::Rule;
    const double n = f32(extent);
    const double centre = f32(i + 0.5);
    const double last = f32(n - 1);
    const double gaps = f32(f32(result) - 1);
    switch (rounded.rule) {
    case asymmetric: return f32(i / s);
    case pytorch_half_pixel:
    case half_pixel:
        return result == 1 && rounded.rule == pytorch_half_pixel ? 0 : f32(f32(centre / s) - 0.5);
    case tf_half_pixel_for_nn: return f32(centre / s);
    case half_pixel_symmetric:
        return f32(f32(n / 2 * f32(1 - f32(f32(result) / f32(s * n)))) + (i + 0.5) / s - 0.5);
    case align_corners: return result == 1 ? 0 : f32(f32(i * last) / gaps);
    case product: return f32(i * s);
    case centred_product: return f32(centre * s);
    case half_pixel_product: return f32(f32(centre * s) - 0.5);
    case tf_crop_and_resize: break;
    }
    return result == 1 ? f32(f32(rounded.start + rounded.end) / 2 * last)
                       : f32(f32(rounded.start * last) +
                             f32(f32(f32(i * f32(rounded.end - rounded.start)) * last) / gaps));
}

double ratio_of(const AxisMap &map) {
    return f32(f32(map.scale) / f32(map.divisor));
}

}  // namespace

double rounded_coordinate(const AxisMap &map, const RoundedCoordinate &rounded, int64_t extent, int64_t i) {
    return ratio_of(map) == 1 ? f32(i) : coordinate(rounded, ratio_of(map), extent, map.extent, f32(i));
}

RoundedReading rounded_reading(const AxisMap &map, const RoundedCoordinate &rounded, int64_t extent,
                               int64_t i) {
    if (ratio_of(map) == 1) {
        return {i};
    }
    const double given = rounded_coordinate(map, rounded, extent, i);
    const double at = std::clamp(given, 0.0, map.kind == MapKind::linear ? f32(extent - 1) : 0x1p30);
    const double past = at - std::floor(at);
    const bool is_tie = std::abs(past - 0.5) <= RoundedCoordinate::tie_width;
    const bool goes_up = rounded.rounding == RoundedCoordinate::floor  ? false
                         : rounded.rounding == RoundedCoordinate::ceil ? past > 0
                         : is_tie ? rounded.rounding == RoundedCoordinate::round_prefer_ceil
                                  : past > 0.5;
    return {static_cast<int64_t>(at) + (goes_up ? 1 : 0), past, given < 0 || given > f32(extent - 1)};
}

}  // namespace tilewright
