#include "schedules/tiled/k_packing.h"

#include "generators/padding.h"
#include "problem/dimensions.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::reinterpret;

constexpr int bf16_fraction_bits = 7;
constexpr int bf16_exponent_bias = 127;

Expr pair_at(const ReadElement &read, const ElementIndex &at) {
    const auto half = [&](int which) {
        return read({at.image, 2 * at.channel + which, at.depth, at.height, at.width});
    };
    return k_packed(half(0), half(1));
}

// `at.width` is a position, and `at.channel` counts the pairs in one row of its window.
Expr pair_in_window_row(const Convolution &problem, const Contraction &product, const ProductAxis &width,
                        const ReadElement &read, ElementIndex at) {
    const Expr channels = i32(Dimensions(problem).source[1]);
    const Expr extent = i32(width.source_extent);
    const bool ends_in_a_half = has_lone_half(problem, product);
    at.width = at.width * i32(width.position_step) - i32(width.padding);

    // The index of a channel runs on into the next pixels.
    Expr dense = pair_at(read, at);
    if (!width.reads_padding && !ends_in_a_half) {
        return dense;
    }
    const Expr gathered = pair_at(
        [&](const ElementIndex &in_row) {
            const Padded column = pad_index(at.width + in_row.channel / channels, extent, problem.mode);
            return select(column.is_inside,
                          read({at.image, in_row.channel % channels, at.depth, at.height,
                                clamp(column.index, 0, extent - 1)}),
                          0);
        },
        at);

    // Unlike `select`, this evaluates only the side that it takes.
    using Halide::Internal::Call;
    const Expr is_dense = at.width >= 0 && at.width + i32(width.taps) + (ends_in_a_half ? 1 : 0) <= extent;
    const Expr pair =
        Call::make(dense.type(), Call::if_then_else, {is_dense, dense, gathered}, Call::PureIntrinsic);
    const Expr is_lone = at.channel == i32(product.source_channels) - (ends_in_a_half ? 1 : 0);
    return reinterpret<float>(reinterpret<int>(pair) & select(is_lone, 0xffff, -1));
}

}  // namespace

Expr k_packed(const Expr &first, const Expr &second) {
    return reinterpret<float>(Halide::concat_bits({first, second}));
}

ReadElement pair_reader(const Convolution &problem, const Contraction &product, const ReadElement &read) {
    return [=](const ElementIndex &at) {
        return product.width_in_k ? pair_in_window_row(problem, product, *product.width_in_k, read, at)
                                  : pair_at(read, at);
    };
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
