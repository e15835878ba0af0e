#include "problem/steps_text.h"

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
StepArgument parse_argument(std::string_view text, DataType type, Keys &keys, Chain &chain) {
    const int64_t latest = std::ssize(chain.steps);
    if (text.starts_with('_')) {
        const int64_t index = text == "_" ? latest : parse_integer(text.substr(1));
        if (index < 0 || index > latest) {
            refuse("step {} cannot read {}, which no earlier step gives", latest + 1, excerpt(text));
        }
        return {StepArgument::value, static_cast<int>(index)};
    }
    if (text.find_first_of("+-.0123456789") == 0 || text == "inf" || text == "nan") {
        return {StepArgument::number, 0, parse_real(text)};
    }
    if (chain.operands.size() == most_step_operands) {
        refuse("too many operands; the limit is {}", most_step_operands);
    }
    chain.operands.push_back(parse_operand(text, type, keys));
    return {StepArgument::operand, static_cast<int>(chain.operands.size() - 1)};
}

}  // namespace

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
        ChainStep step = {value_for(name, step_words, "step"), {}};
        const int wanted = arity(step.function);
        if (std::ssize(arguments) == wanted - 1) {
            arguments.insert(arguments.begin(), "_");
        }
        if (std::ssize(arguments) != wanted) {
            refuse("{} takes {}, or one fewer with the running value as its first", name,
                   counted(wanted, "argument"));
        }
        for (const std::string_view argument : arguments) {
            step.arguments.push_back(parse_argument(argument, type, keys, chain));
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
            words.push_back(kind == StepArgument::number    ? fmt::to_string(constant)
                            : kind == StepArgument::operand ? operand_text(chain.operands[index])
                            : index == std::ssize(entries)  ? "_"
                                                            : fmt::format("_{}", index));
        }
        if (words.front() == "_") {
            words.erase(words.begin());
        }
        const std::string_view name = word_for(step.function, step_words);
        entries.push_back(words.empty() ? std::string(name) : fmt::format("{}({})", name, joined(words)));
    }
    return joined(entries);
}

}  // namespace tilewright
