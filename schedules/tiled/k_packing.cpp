#include "schedules/tiled/k_packing.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::reinterpret;

constexpr int bf16_fraction_bits = 7;
constexpr int bf16_exponent_bias = 127;

}  // namespace

Expr k_packed(const Expr &first, const Expr &second) {
    return reinterpret<float>(Halide::concat_bits({first, second}));
}

void define_least_exponents(ScanStages &s, const MagnitudeScan &scan, const Load &load) {
    const int lanes = i32(scan.lanes);
    const Expr parts = i32(scan.parts);
    const Halide::RDom vector(0, i32(scan.vectors), "scanned");
    const Expr first = min((s.part % parts * i32(scan.vectors) + vector) * lanes, i32(scan.elements) - lanes);
    const Expr element = unsafe_promise_clamped(s.part / parts * i32(scan.elements) + first + s.lane, 0,
                                                i32(scan.images * scan.elements) - 1);
    // Subtracting one makes zero wrap round to the greatest.
    const Expr below_magnitude = (load({element}) & 0x7fff) - 1;
    s.vector = vector.x;
    s.lanes = Func("least_in_lane");
    s.lanes(s.lane, s.part) = Halide::UInt(16).max();
    s.lanes(s.lane, s.part) = min(s.lanes(s.lane, s.part), below_magnitude);

    s.parts = Func("least_in_part");
    s.parts(s.part) = minimum(s.lanes(Halide::RDom(0, lanes, "each_lane"), s.part));
    s.exponent = Func("least_exponent");
    s.exponent(s.image) =
        Halide::cast<int>(minimum(s.parts(s.image * parts + Halide::RDom(0, parts, "each_part")))) >>
        bf16_fraction_bits;
}

// Every sum, however it is rounded, is a multiple of the product of the least operands' last places.
Expr stays_normal(const Expr &least_source_exponent, const Expr &least_weight_exponent) {
    const auto last_place = [](const Expr &exponent) {
        return exponent - bf16_exponent_bias - bf16_fraction_bits;
    };
    return least_source_exponent > 0 && least_weight_exponent > 0 &&
           last_place(least_source_exponent) + last_place(least_weight_exponent) >= 1 - bf16_exponent_bias;
}

Expr widened_dot(const Expr &a, const Expr &b) {
    const auto first = [](const Expr &pair) { return reinterpret<float>(reinterpret<uint32_t>(pair) << 16); };
    const auto second = [](const Expr &pair) {
        return reinterpret<float>(reinterpret<uint32_t>(pair) >> 16 << 16);
    };
    return first(a) * first(b) + second(a) * second(b);
}

}  // namespace tilewright
