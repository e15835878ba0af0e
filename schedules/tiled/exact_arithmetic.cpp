#include "schedules/tiled/exact_arithmetic.h"

#include "generators/elements.h"
#include "generators/ieee.h"
#include "generators/sizes.h"
#include "schedules/passes/dot_products.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/k_packing.h"

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::reinterpret;

// Reads the lowest bits of an element as a signed number.
Expr lowest_field(const Expr &element, int bits) {
    return reinterpret(Halide::Int(bits), cast(Halide::UInt(bits), element));
}

}  // namespace

ExactArithmetic::ExactArithmetic(const Convolution &problem, const Arithmetic &arithmetic,
                                 const Halide::Target &target, const Halide::Func &input_zero_point)
    : source_type_(problem.dtype),
      zero_point_(problem.quantisation.input_zero_point),
      pairs_fit_16_bits_(pairs_fit_16_bits(problem)),
      arithmetic_(arithmetic),
      target_(target),
      given_zero_point_(input_zero_point) {}

// Flipping its top bit turns an i8 into the u8 that is 128 more, and back. The zero point moves with it.
Expr ExactArithmetic::restated(const Expr &bytes, DataType type) const {
    constexpr uint32_t top_bits = 0x80808080;
    return type == source_type_ ? bytes
                                : bytes ^ Halide::Internal::make_const(
                                              bytes.type(), uint64_t{top_bits >> (32 - bytes.type().bits())});
}

Expr ExactArithmetic::stored_zero_point() const {
    return zero_point_ ? Expr(static_cast<uint8_t>(*zero_point_)) : Expr(given_zero_point_(0));
}

Expr ExactArithmetic::padding() const {
    return arithmetic_.multiplies_bytes() ? source_element(cast<uint32_t>(stored_zero_point()) * 0x01010101)
           : arithmetic_.is_exact()       ? Expr(0U)
                                          : Expr(0.0F);
}

Expr ExactArithmetic::source_element(const Expr &bytes) const {
    if (!arithmetic_.is_exact()) {
        const auto in_f32 = [&](const Expr &byte) {
            return cast<float>(reinterpret(integer_type(source_type_), byte));
        };
        return ieee::subtract(in_f32(bytes), in_f32(stored_zero_point()));
    }
    return arithmetic_.multiplies_bytes() ? restated(bytes, arithmetic_.operand.value_or(source_type_))
                                          : element(summable_source(bytes));
}

Expr ExactArithmetic::summable_source(const Expr &bytes) const {
    const Expr values = restated(bytes, DataType::u8);
    const Expr zero_point = cast<uint32_t>(restated(stored_zero_point(), DataType::u8));
    return arithmetic_.packs_k() ? widened_bytes(values) - zero_point * 0x00010001
                                 : cast<uint32_t>(values) - zero_point;
}

Expr ExactArithmetic::summable_weights(const std::vector<Expr> &weights) const {
    Expr sum = weights.front();
    for (size_t i = 1; i < weights.size(); ++i) {
        sum += weights[i] << static_cast<int>(i) * field_bits();
    }
    return sum;
}

// With half of its range added, no field is negative. Flipping its top bit takes that half away again.
Expr ExactArithmetic::element(const Expr &summable) const {
    if (!arithmetic_.is_exact()) {
        return cast<float>(reinterpret<int32_t>(summable));
    }
    uint32_t halves = 0;
    for (int end = field_bits(); end < 32; end += field_bits()) {
        halves |= 1U << (end - 1);
    }
    return halves == 0 ? summable : (summable + Expr(halves)) ^ Expr(halves);
}

Expr ExactArithmetic::product(const Expr &source, const Expr &weights) const {
    if (!arithmetic_.is_exact()) {
        return source * reinterpret<float>(weights);
    }
    if (arithmetic_ == u8_dot_product && pairs_fit_16_bits_ && !has_accumulating_dot(target_)) {
        return integer_dot(clamped_pairs(source, weights), Expr(0x00010001U), Halide::Int(16));
    }
    if (arithmetic_.multiplies_bytes()) {
        return integer_dot(source, weights, integer_type(arithmetic_.operand.value_or(source_type_)));
    }
    // Arm has no dot product of 16-bit pairs, but multiplies and adds any integers in one instruction.
    // Elsewhere a dot product is the faster even for one channel, whose weight then gets a zero beside it.
    if (target_.arch != Halide::Target::ARM) {
        return integer_dot(source, arithmetic_.packs_k() ? weights : weights & 0xffff, Halide::Int(16));
    }
    const auto of_halves = [&](int shift) {
        return reinterpret<uint32_t>(
            widening_mul(lowest_field(source >> shift, 16), lowest_field(weights >> shift, 16)));
    };
    return arithmetic_.packs_k() ? of_halves(0) + of_halves(16) : source * weights;
}

// The two complements cancel. Without them, Halide would merge the conversions into one to an unsigned
// integer, which has no value for a negative sum.
Expr ExactArithmetic::whole(const Expr &sum) const {
    return arithmetic_.is_exact() ? sum : ~reinterpret<uint32_t>(~cast<int32_t>(sum));
}

Expr ExactArithmetic::sum_of_bytes(const Expr &weights) {
    Expr sum = cast<uint32_t>(0);
    for (int shift = 0; shift < 32; shift += 8) {
        sum += wrapping(lowest_field(weights >> shift, 8));
    }
    return sum;
}

Expr ExactArithmetic::share_of_zero_point(const Expr &filter_sum) const {
    const DataType type = arithmetic_.operand.value_or(source_type_);
    const Expr as_unsigned = cast<uint32_t>(restated(stored_zero_point(), DataType::u8));
    return (as_unsigned - i32(-least_of(type))) * filter_sum;
}

Expr unscaled(const Expr &sum, const Contraction &product) {
    const WinogradScale scale(product);
    return reinterpret<uint32_t>(reinterpret<int32_t>(sum * Expr(scale.inverse_of_odd_part)) >> scale.shift);
}

}  // namespace tilewright
