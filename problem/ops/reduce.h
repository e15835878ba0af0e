// `reduce`: one number, or two, for all the elements along some axes.
#pragma once

#include "problem/ops/streaming.h"

namespace tilewright {

struct Reduce : Streaming {
    // clang-format off
    enum Kind {
        sum, mean, product, max, min, l1, l2, sum_square, log_sum, log_sum_exp,
        argmax, argmin, argmax_last, argmin_last,
        inverse_rms, moments, softmax,
    } kind = sum;
    // clang-format on
    Shape axes;  // In ascending order.
    float epsilon = 0;

    bool finds_index() const { return kind >= argmax && kind <= argmin_last; }
    bool serves_a_norm() const { return kind >= inverse_rms; }
    bool has_epsilon() const { return kind == inverse_rms || kind == moments; }
    bool has_second_output() const { return kind == moments || kind == softmax; }
    // Such a reduction computes in i64.
    bool is_exact() const {
        return is_integer(dtype) && is_integer(output_type) &&
               (kind <= l1 || kind == sum_square || finds_index());
    }
    bool operator==(const Reduce &) const = default;

    std::string_view name() const override { return "reduce"; }
    void visit_own(Keys &keys) override;
    void check_own() const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    std::vector<AxisReading> readings() const override;
    std::optional<float> result_of_nothing() const override;
    DataType default_output_type() const override {
        return finds_index() ? DataType::i64 : serves_a_norm() ? DataType::f32 : dtype;
    }
};

}  // namespace tilewright
