#include <algorithm>
#include <cmath>

#include "problem/dynamic.h"
#include "problem/keys.h"
#include "problem/settings.h"
#include "problem/steps_text.h"
#include "problem/streaming_text.h"
#include "problem/text.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "support/integers.h"

namespace tilewright {
namespace {

// Returns the text in lower case, with plain characters in place of those that word processors and papers put
// in.
std::string normalised(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 6> replacements = {{
        {"\xef\xbb\xbf", ""},  // Byte-order mark.
        {"\u00a0", " "},
        {"\u00d7", "x"},
        {"\u2212", "-"},
        {"\r", " "},
        {"\n", " "},
    }};
    std::string plain = lowercase(text);
    for (const auto &[from, to] : replacements) {
        for (size_t at = 0; (at = plain.find(from, at)) != std::string::npos;) {
            plain.replace(at, from.size(), to);
        }
    }
    return plain;
}

void take_marks(Problem &problem) {
    for (const Slot slot : slots_of(problem)) {
        if (int64_t &number = number_at(problem, slot); number > largest_number) {
            if (number == bare_mark && slot.key >= Slot::input_strides) {
                refuse("a '?' among strides or in a map needs its typical value, as in ?64");
            }
            problem.dynamic[slot] = number != bare_mark;
            number -= number == bare_mark ? bare_mark : hinted_mark;
        }
    }
    guess_typical_numbers(problem);
}

// PyTorch's rule: the odd element goes at the end.
std::vector<Padding> same_padding(const Problem &problem) {
    if (problem.op == Op::conv_transpose) {
        refuse("conv_transpose needs explicit padding");
    }
    std::vector<Padding> paddings;
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        const ConvAxis axis = problem.axis(i);
        if (std::max({axis.kernel, axis.stride, axis.dilation}) > largest_number) {
            refuse("needs a known kernel size, stride and dilation; leave the padding to run time too");
        }
        if (axis.stride > 1) {
            refuse("needs a stride of 1, not {}; give begin:end for each axis", axis.stride);
        }
        const int64_t reach =
            saturating_product({std::max<int64_t>(axis.kernel - 1, 0), std::abs(axis.dilation)});
        const int64_t total = std::min(reach, largest_number);
        paddings.push_back({total / 2, total - total / 2});
    }
    return paddings;
}

void read_activation(std::string_view text, Problem &problem) {
    const std::vector<std::string_view> parts = split(text, ":");
    problem.activation = value_for(trimmed(parts.front()), activation_words, "value");
    if (problem.activation != Activation::none && problem.is_gradient()) {
        refuse("a gradient takes no activation");
    }
    if (parts.size() != (problem.activation == Activation::leaky_relu ? 2 : 1)) {
        refuse("leaky_relu, and only it, takes a slope, as in leaky_relu:0.01");
    }
    problem.slope = parts.size() == 2 ? parse_real(trimmed(parts.back())) : 0;
    if (!std::isfinite(problem.slope)) {
        refuse("the slope must be finite");
    }
}

void read_fusion(Settings &settings, Problem &problem) {
    Fusion &fusion = problem.fusion();
    settings.take("input_steps", [&](std::string_view text) {
        fusion.input_chain = parse_chain(text, problem.dtype);
        if (std::ranges::any_of(fusion.input_chain.operands,
                                [](const StepOperand &one) { return one.kind >= StepOperand::full; })) {
            refuse("the input's operands are scalar, channel or image_channel");
        }
    });
    settings.take("upsample", [&](std::string_view text) {
        const std::vector<int64_t> factors = per_axis(parse_integers(text), problem.stride.size());
        if (std::ranges::any_of(factors, [](int64_t factor) { return factor != 1; })) {
            fusion.upsampling = factors;
        }
    });
    settings.take("steps", [&](std::string_view text) {
        fusion.chain = parse_chain(text, problem.dtype);
        if (std::ranges::count(fusion.chain.operands, StepOperand::strided, &StepOperand::kind) > 0) {
            refuse("a convolution's operands are scalar, channel, image_channel or full");
        }
    });
    settings.take("moments",
                  [&](std::string_view text) { fusion.moments = {.groups = parse_integer(text)}; });
    settings.take("epsilon", [&](std::string_view text) {
        if (!fusion.moments) {
            refuse("needs the key 'moments'");
        }
        fusion.moments->epsilon = parse_real(text);
    });
    DataType output_type = problem.dtype;
    settings.take_word("output_dtype", dtype_words, output_type);
    if (output_type != problem.dtype) {
        fusion.output_type = output_type;
    }
    const auto take_within = [&](std::string_view key, int64_t &channels) {
        settings.take(key, [&](std::string_view text) {
            if (channels = parse_integer(text); channels < 1) {
                refuse("must be positive");
            }
        });
    };
    take_within("input_within", fusion.input_within);
    take_within("output_within", fusion.output_within);
}

void read_convolution(Settings &settings, Problem &problem) {
    if (problem.input.size() < 3 || problem.input.size() > 5) {
        refuse("input={}: a convolution's input has 3 to 5 axes, NxCx[Dx][Hx]W", shape_text(problem.input));
    }
    settings.take("weight", [&](std::string_view text) {
        problem.weight = parse_each(text);
        if (problem.weight.size() != problem.input.size()) {
            refuse("has {} axes, but input has {}", problem.weight.size(), problem.input.size());
        }
    });
    if (problem.weight.empty()) {
        refuse("the key 'weight' is missing, as in weight=64x3x7x7");
    }

    const size_t axes = problem.input.size() - 2;
    const auto take_per_axis = [&](std::string_view key, std::vector<int64_t> &values) {
        settings.take(key, [&](std::string_view text) { values = per_axis(parse_each(text), axes); });
    };
    problem.stride = problem.dilation = std::vector<int64_t>(axes, 1);
    problem.output_padding.resize(axes);
    problem.padding.resize(axes);
    take_per_axis("stride", problem.stride);
    take_per_axis("dilation", problem.dilation);
    if (problem.op == Op::conv_transpose) {
        take_per_axis("output_padding", problem.output_padding);
    }
    settings.take("padding", [&](std::string_view text) {
        if (text != "valid") {
            problem.padding = text == "same" ? same_padding(problem) : per_axis(parse_paddings(text), axes);
        }
    });
    settings.take("groups", [&](std::string_view text) { problem.groups = parse_number(text); });
    settings.take_word("padding_mode", padding_mode_words, problem.mode);
    settings.take("activation", [&](std::string_view text) { read_activation(text, problem); });
    if (!problem.is_gradient()) {
        read_fusion(settings, problem);
    }
    if (Layout layout = problem.layout;
        settings.take_word("output_layout", layout_words, layout) && layout != problem.layout) {
        problem.output_layout = layout;
    }
    settings.take_word("bias", bias_words, problem.bias);
    if (problem.is_input_gradient()) {
        problem.bias = Bias::none;
    } else if (problem.bias == Bias::f32 && problem.dtype == DataType::f32) {
        problem.bias = Bias::tensor_type;
    }
}

void read_pad(Settings &settings, Problem &problem) {
    if (problem.input.size() > 5) {
        refuse("input={}: a pad's input has 1 to 5 axes", excerpt(shape_text(problem.input)));
    }
    problem.padding.resize(problem.input.size());
    settings.take("padding", [&](std::string_view text) {
        const std::vector<Padding> trailing = parse_paddings(text);
        if (trailing.size() > problem.input.size()) {
            refuse("{} entries for {} axes; write each axis as p or begin:end", trailing.size(),
                   problem.input.size());
        }
        std::ranges::copy_backward(trailing, problem.padding.end());
    });
    settings.take_word("mode", mode_words, problem.mode);
    settings.take("value", [&](std::string_view text) { problem.value = parse_real(text); });
    if (problem.is_gradient()) {
        problem.value = 0;
    }
    if (problem.math == Math::strict) {
        problem.math = Math::fast;  // A pad has only one way to add, and it is strict.
    }
}

}  // namespace

std::vector<int64_t> parse_integers(std::string_view text) {
    return parse_each(text, parse_integer);
}

Problem parse_unvalidated(std::string_view text) {
    const std::string plain = normalised(text);
    const std::string_view line = trimmed(plain);
    const std::string_view op = line.substr(0, line.find_first_of(" \t"));
    if (op.empty() || op.find('=') != std::string_view::npos) {
        refuse("a problem starts with its op, as in \"conv input=1x3x224x224 weight=64x3x7x7\"");
    }
    Problem problem;
    problem.op = value_for(op, op_words, "op");
    read_keys(line.substr(op.size()), problem);
    return problem;
}

void read_keys(std::string_view text, Problem &problem) {
    const std::string plain = normalised(text);
    Settings settings(plain);
    settings.take("input", [&](std::string_view value) { problem.input = parse_each(value); });
    if (problem.input.empty()) {
        refuse("the key 'input' is missing, as in input=1x3x224x224");
    }
    settings.take_word("dtype", dtype_words, problem.dtype);
    settings.take_word("layout", layout_words, problem.layout);
    settings.take_word("math", math_words, problem.math);
    if (problem.is_streaming()) {
        read_streaming(settings, problem);
    } else if (problem.is_pad()) {
        read_pad(settings, problem);
    } else {
        read_convolution(settings, problem);
    }
    settings.refuse_leftovers(problem.op);
    take_marks(problem);
}

Problem parse_problem(std::string_view text) {
    Problem problem = parse_unvalidated(text);
    validate(problem);
    return problem;
}

}  // namespace tilewright
