#include "generators/quantisation.h"

#include <cmath>

#include "generators/chain.h"
#include "generators/coordinates.h"
#include "generators/elements.h"
#include "generators/ieee.h"
#include "support/refusal.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;

Expr zero_point_of(std::optional<int64_t> stated, const Func &given, const Expr &index) {
    if (!stated && !given.defined()) {
        refuse("the problem takes a zero point as a tensor, and none was given");
    }
    return wrapping(stated ? Expr(i32(*stated)) : Expr(given(index)));
}

// If the chain ends as quantising does, in `round` and perhaps the addition of a byte, this makes it stop
// short of those, and gives that byte. Otherwise it gives nothing.
Expr take_rounding(Chain &chain, const std::vector<Expr> &operands) {
    auto last = chain.steps.rbegin();
    Expr zero_point = 0.0F;
    const StepArgument running = {StepArgument::value, static_cast<int>(chain.steps.size()) - 1};
    if (chain.steps.size() > 1 && last->function == StepFunction::add && last->arguments.front() == running) {
        const auto &[kind, index, constant] = (last++)->arguments.back();
        if (kind == StepArgument::number && constant == std::trunc(constant) &&
            std::abs(constant) <= UINT8_MAX) {
            zero_point = static_cast<float>(constant);
        } else if (kind == StepArgument::operand && is_byte_integer(chain.operands[index].type)) {
            zero_point = operands[index];
        } else {
            return {};
        }
    }
    if (last->function != StepFunction::round) {
        return {};
    }
    last->function = StepFunction::identity;
    chain.steps.erase(last.base(), chain.steps.end());
    return zero_point;
}

// Gives what those steps would store, in half of their instructions. Adding a number whose last place is 1
// rounds the value to even, and moves that number's bits by as much. The bits of any positive f32 rise with
// it, so a value too large for that still saturates.
Expr rounded_to_byte(const Expr &value, const Expr &zero_point, DataType type) {
    constexpr float middle = 0x1.8p23F;
    const Expr origin = ieee::subtract(middle, zero_point);
    const Expr sum = ieee::add(value, middle);
    Expr positive = ieee::choose(ieee::less(0.0F, sum), sum, 0.0F);
    if (type == DataType::i8) {
        positive = ieee::choose(ieee::is_nan(sum), origin, positive);
    }
    const Expr stored = Halide::reinterpret<int32_t>(positive) - Halide::reinterpret<int32_t>(origin);
    return Halide::reinterpret<uint8_t>(saturating_cast(integer_type(type), stored));
}

}  // namespace

Expr wrapping(const Expr &value) {
    return value.type().is_uint() ? Halide::cast<uint32_t>(value)
                                  : Halide::reinterpret<uint32_t>(Halide::cast<int32_t>(value));
}

Func centred_input(const Convolution &problem, const Func &input, const ZeroPoints &zero_points) {
    if (!problem.is_quantised()) {
        return input;
    }
    const Point x = variables(input.dimensions());
    Func centred("centred");
    centred(x) =
        wrapping(input(x)) - zero_point_of(problem.quantisation.input_zero_point, zero_points.input, 0);
    return centred;
}

Expr centred_weight(const Convolution &problem, const Expr &weight, const ZeroPoints &zero_points,
                    const Expr &output_channel) {
    return problem.is_quantised() ? wrapping(weight) - zero_point_of(problem.quantisation.weight_zero_point,
                                                                     zero_points.weight, output_channel)
                                  : weight;
}

// None of the output's types is converted in a way that depends on the target.
Expr requantised(const Convolution &problem, const Expr &sum, const std::vector<Expr> &operands) {
    const DataType type = problem.result_type();
    Chain chain = problem.fusion.chain;
    const Expr zero_point = is_byte_integer(type) ? take_rounding(chain, operands) : Expr();
    const Expr value = apply_chain(chain, Halide::reinterpret<int32_t>(sum), operands);
    return zero_point.defined() ? rounded_to_byte(value, zero_point, type)
                                : from_value(value, type, Halide::Target());
}

}  // namespace tilewright
