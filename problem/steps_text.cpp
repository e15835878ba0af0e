#include "problem/steps_text.h"

#include <cmath>

namespace tilewright {
namespace {

constexpr auto operand_words = std::to_array<Spelling<StepOperand::Kind>>({
    {"scalar", StepOperand::scalar},
    {"channel", StepOperand::channel},
    {"image_channel", StepOperand::image_channel},
    {"full", StepOperand::full},
    {"strides", StepOperand::strided},
});

StepOperand parse_operand(std::string_view text, DataType type, Keys &keys) {
    const size_t colon = text.find(':');
    const std::string_view body = trimmed(text.substr(0, colon));
    const size_t bracket = std::min(body.find_first_of("[("), body.size());
    StepOperand operand = {value_for(trimmed(body.substr(0, bracket)), operand_words, "operand"), type, {}};
    if ((operand.kind == StepOperand::strided) != (bracket < body.size())) {
        refuse("'{}': the operand 'strides', and only it, takes a list, as in strides[0,1,0,0]",
               excerpt(text));
    }
    if (operand.kind == StepOperand::strided) {
        operand.strides = keys.read_numbers(body.substr(bracket));
    }
    if (colon != std::string_view::npos) {
        operand.type = value_for(trimmed(text.substr(colon + 1)), dtype_words, "type");
    }
    return operand;
}

// The argument is one of the step that comes next in `chain`.
StepArgument parse_argument(std::string_view text, DataType type, DataType step_type, Keys &keys,
                            Chain &chain) {
    const int64_t latest = std::ssize(chain.steps);
    if (text.starts_with('_')) {
        const int64_t index = text == "_" ? latest : parse_integer(text.substr(1));
        if (index < 0 || index > latest) {
            refuse("step {} cannot read {}, which no earlier step gives", latest + 1, excerpt(text));
        }
        return {StepArgument::value, static_cast<int>(index)};
    }
    if (text.find_first_of("+-.0123456789") == 0 || text == "inf" || text == "nan") {
        if (!is_integer(step_type)) {
            return {StepArgument::number, 0, parse_real(text)};
        }
        const int64_t whole = parse_integer(text);
        if (std::abs(whole) > largest_step_integer || !is_value_of(static_cast<double>(whole), step_type)) {
            refuse("{} is no {} that a step can state; pass it as an operand", whole,
                   word_for(step_type, dtype_words));
        }
        return {StepArgument::number, 0, static_cast<double>(whole)};
    }
    if (chain.operands.size() == most_step_operands) {
        refuse("too many operands; the limit is {}", most_step_operands);
    }
    chain.operands.push_back(parse_operand(text, type, keys));
    return {StepArgument::operand, static_cast<int>(chain.operands.size() - 1)};
}

ChainStep named_step(std::string_view name) {
    const size_t dot = name.find('.');
    ChainStep step = {step_named(name.substr(dot + 1)), {}};
    step.type =
        dot == std::string_view::npos ? step.type : value_for(name.substr(0, dot), dtype_words, "type");
    const StepTraits::Takes takes = traits_of(step.function).takes;
    if (is_integer(step.type) ? takes == StepTraits::reals
                              : step.type != DataType::f32 || takes == StepTraits::integers) {
        refuse("{}: this step computes in {}", excerpt(name),
               takes == StepTraits::reals      ? "f32"
               : takes == StepTraits::integers ? "u8, i8, i32 or i64, as in i64.bit_and"
                                               : "f32, u8, i8, i32 or i64");
    }
    return step;
}

}  // namespace

StepFunction step_named(std::string_view word, std::string_view what) {
    static constexpr auto words = [] {
        std::array<Spelling<StepFunction>, step_traits.size()> all{};
        std::ranges::transform(step_traits, all.begin(), [](const StepTraits &traits) {
            return Spelling<StepFunction>{traits.word, traits.function};
        });
        return all;
    }();
    static_assert(std::ranges::is_sorted(words, {}, &Spelling<StepFunction>::value));
    return value_for(word, words, what);
}

std::string step_name(const ChainStep &step) {
    const std::string_view word = traits_of(step.function).word;
    return is_integer(step.type) ? fmt::format("{}.{}", word_for(step.type, dtype_words), word)
                                 : std::string(word);
}

std::string number_text(double number, const ChainStep &step) {
    return is_integer(step.type) ? std::to_string(static_cast<int64_t>(number))
                                 : fmt::to_string(static_cast<float>(number));
}

bool is_value_of(double number, DataType type) {
    const auto least = static_cast<double>(std::max(least_of(type), -largest_step_integer));
    const auto most = static_cast<double>(std::min(most_of(type), largest_step_integer));
    return number == std::trunc(number) && number >= least && number <= most;
}

std::vector<WrittenCall> parse_calls(std::string_view text) {
    std::vector<WrittenCall> calls;
    for (const std::string_view entry : entries_of(text, ",")) {
        const size_t bracket = std::min(entry.find('('), entry.size());
        if (bracket < entry.size() && !entry.ends_with(')')) {
            refuse("'{}' goes on after its arguments; is a comma missing?", excerpt(entry));
        }
        const std::string_view inside = unwrapped(entry.substr(bracket));
        calls.push_back({trimmed(entry.substr(0, bracket)),
                         inside.empty() ? std::vector<std::string_view>{} : entries_of(inside, ",")});
    }
    return calls;
}

Chain parse_chain(std::string_view text, DataType type, Keys &keys) {
    const std::vector<WrittenCall> calls = parse_calls(text);
    if (calls.size() > most_steps) {
        refuse("{} steps are too many; the limit is {}", calls.size(), most_steps);
    }
    Chain chain;
    for (auto [name, arguments] : calls) {
        ChainStep step = named_step(name);
        const int wanted = arity(step.function);
        if (std::ssize(arguments) == wanted - 1) {
            arguments.insert(arguments.begin(), "_");
        }
        if (std::ssize(arguments) != wanted) {
            refuse("{} takes {}, or one fewer with the running value as its first", name,
                   counted(wanted, "argument"));
        }
        for (const std::string_view argument : arguments) {
            step.arguments.push_back(parse_argument(argument, type, step.type, keys, chain));
        }
        chain.steps.push_back(step);
    }
    return chain;
}

std::string chain_text(const Chain &chain, DataType type, const Keys &keys) {
    const auto operand_text = [&](const StepOperand &operand) {
        std::string text(word_for(operand.kind, operand_words));
        if (operand.kind == StepOperand::strided) {
            text += fmt::format("[{}]", joined(keys.number_texts(operand.strides)));
        }
        return operand.type == type ? text : fmt::format("{}:{}", text, word_for(operand.type, dtype_words));
    };
    std::vector<std::string> entries;
    for (const ChainStep &step : chain.steps) {
        std::vector<std::string> words;
        words.reserve(step.arguments.size());
        for (const auto &[kind, index, constant] : step.arguments) {
            words.push_back(kind == StepArgument::number    ? number_text(constant, step)
                            : kind == StepArgument::operand ? operand_text(chain.operands[index])
                            : index == std::ssize(entries)  ? "_"
                                                            : fmt::format("_{}", index));
        }
        if (words.front() == "_") {
            words.erase(words.begin());
        }
        const std::string name = step_name(step);
        entries.push_back(words.empty() ? name : fmt::format("{}({})", name, joined(words)));
    }
    return joined(entries);
}

}  // namespace tilewright
