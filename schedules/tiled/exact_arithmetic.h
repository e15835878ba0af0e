// How a quantised convolution puts its factors into 32-bit elements, and multiplies them.
//
// An element is a uint32_t, with a field of 32, 16 or 8 bits for each of the channels that share it. On the
// way there, it is *summable*: it holds the sum of the channels' values, each shifted to its field, so that a
// negative value borrows from the field above. Winograd's transforms can then treat two channels as one
// number. If the sums are short enough to be exact in f32, an element may be one of those instead.
#pragma once

#include "generators/quantisation.h"
#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

class ExactArithmetic {
public:
    // `input_zero_point` is the buffer of that operand, if the problem has it.
    ExactArithmetic(const Convolution &problem, const Arithmetic &arithmetic, const Halide::Target &target,
                    const Halide::Func &input_zero_point = Halide::Func());

    // This is the byte that padding stands for, and the element that it makes.
    Halide::Expr stored_zero_point() const;
    Halide::Expr padding() const;

    // `bytes` is one unsigned integer, which holds the channels as they are stored. The second of these is
    // not for an arithmetic that multiplies bytes.
    Halide::Expr source_element(const Halide::Expr &bytes) const;
    Halide::Expr summable_source(const Halide::Expr &bytes) const;
    // Each of the `weights` has had its zero point subtracted.
    Halide::Expr summable_weights(const std::vector<Halide::Expr> &weights) const;
    // Pays back what the fields of a summable number have borrowed.
    Halide::Expr element(const Halide::Expr &summable) const;

    Halide::Expr product(const Halide::Expr &source, const Halide::Expr &weights) const;
    // Gives a sum of those products as a uint32_t.
    Halide::Expr whole(const Halide::Expr &sum) const;

    // These two serve an arithmetic that multiplies bytes. The first adds up the weights of one element. The
    // second gives what the source's zero point has added to the sum of a filter's products.
    static Halide::Expr sum_of_bytes(const Halide::Expr &weights);
    Halide::Expr share_of_zero_point(const Halide::Expr &filter_sum) const;

private:
    int field_bits() const { return 32 / static_cast<int>(arithmetic_.k_per_instruction); }
    Halide::Expr restated(const Halide::Expr &bytes, DataType type) const;

    DataType source_type_;
    std::optional<int64_t> zero_point_;
    bool pairs_fit_16_bits_;
    Arithmetic arithmetic_;
    Halide::Target target_;
    Halide::Func given_zero_point_;
};

// Divides what Winograd's transforms give by their scale.
Halide::Expr unscaled(const Halide::Expr &sum, const Contraction &product);

}  // namespace tilewright
