#include "problem/ops/quantisation.h"

#include "problem/keys.h"
#include "problem/ops/convolution.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

// A zero point is a number, or else the kind of operand that holds it, as steps spell that.
void visit_zero_point(Keys &keys, std::string_view name, std::optional<int64_t> &zero_point,
                      std::string_view operand) {
    const auto read = [&](std::string_view text) {
        if (lowercase(text) == operand) {
            zero_point.reset();
        } else if (text.find_first_of("+-0123456789") == 0) {
            zero_point = parse_integer(text);
        } else {
            refuse("must be a whole number, or '{}' to pass it as a tensor", operand);
        }
    };
    keys.key(
        {name, "0", read, [&] { return zero_point ? std::to_string(*zero_point) : std::string(operand); }});
}

void visit_range(Keys &keys, std::optional<ByteRange> &range) {
    const auto read = [&](std::string_view text) {
        if (lowercase(text) == "any") {
            range.reset();
        } else if (const auto ends = entries_of(text, ":"); ends.size() == 2) {
            range = {parse_integer(ends[0]), parse_integer(ends[1])};
        } else {
            refuse("must be the least and the most weight, as in -64:64");
        }
    };
    keys.key({"weight_range", "any", read,
              [&] { return range ? fmt::format("{}:{}", range->least, range->most) : "any"; }});
}

void check_value(const Op &op, std::string_view key, std::optional<int64_t> value, DataType type) {
    require(op, !value || ByteRange::of(type).holds(*value), key,
            fmt::format("must be from {} to {}, the range of {}", least_of(type), most_of(type),
                        word_for(type, dtype_words)));
}

}  // namespace

void visit_quantisation(Convolution &convolution, Keys &keys) {
    Quantisation &quantisation = convolution.quantisation;
    keys.type("weight_dtype", quantisation.weight_type, DataType::i8, 1);
    visit_zero_point(keys, "input_zero_point", quantisation.input_zero_point, "scalar");
    visit_zero_point(keys, "weight_zero_point", quantisation.weight_zero_point, "channel");
    visit_range(keys, quantisation.promised_range);
}

void check_quantisation(const Convolution &convolution) {
    const auto &[weight_type, input_zero_point, weight_zero_point, range] = convolution.quantisation;
    const Fusion &fusion = convolution.fusion;
    const auto rule = [&](bool holds, std::string_view key, std::string_view text) {
        require(convolution, holds, key, fmt::format("a quantised convolution {}", text));
    };
    rule(is_byte_integer(weight_type), "weight_dtype", "takes weights of i8 or u8");
    check_value(convolution, "input_zero_point", input_zero_point, convolution.dtype);
    check_value(convolution, "weight_zero_point", weight_zero_point, weight_type);
    if (range) {
        check_value(convolution, "weight_range", range->least, weight_type);
        check_value(convolution, "weight_range", range->most, weight_type);
        require(convolution, range->least < range->most, "weight_range", "must rise");
        require(convolution, !weight_zero_point || range->holds(*weight_zero_point), "weight_range",
                fmt::format("must hold the weights' zero point, {}", weight_zero_point.value_or(0)));
    }
    rule(convolution.layout != Layout::ascend, "layout", "takes channels_first or channels_last");
    rule(convolution.bias != Bias::f32, "bias", "has an i32 bias; add any other with the step add(channel)");
    rule(convolution.activation == Activation::none, "activation",
         "takes its activation among its steps, after the scale");
    rule(fusion.input_chain.empty(), "input_steps", "reads its input as it is");
    rule(!fusion.moments, "moments", "gives no moments");

    const DataType result = convolution.result_type();
    rule(result == DataType::i32 || result == DataType::f32 || is_byte_integer(result), "output_dtype",
         "stores i32, f32, u8 or i8");
    rule(!is_byte_integer(result) || !fusion.chain.empty(), "output_dtype",
         "needs steps that bring its sums into that range, as in steps=mul(channel),round");
}

}  // namespace tilewright
