#include "network/printer.h"

#include <fmt/ranges.h>

#include "problem/steps_text.h"
#include "problem/text.h"
#include "problem/vocabulary.h"

namespace tilewright::network {
namespace {

std::string steps_text(std::string_view key, const Steps &steps) {
    std::vector<std::string> calls;
    for (const ChainStep &step : steps) {
        std::vector<std::string> words;
        words.reserve(step.arguments.size());
        for (const auto &[kind, index, number] : step.arguments) {
            words.push_back(kind == StepArgument::number
                                ? number_text(number, step)
                                : fmt::format("{}{}", kind == StepArgument::value ? '_' : '%', index));
        }
        calls.push_back(fmt::format("{}({})", step_name(step), fmt::join(words, ",")));
    }
    return steps.empty() ? "" : fmt::format(" {}={}", key, fmt::join(calls, ","));
}

struct OperationText {
    const Unknowns &unknowns;
    std::function<std::string(Size)> text;

    std::string operator()(const op::Input & /*input*/) const { return "input"; }
    std::string operator()(const op::Seed & /*seed*/) const { return "seed"; }
    std::string operator()(const op::Finding &finding) const {
        return "find " + unknowns.found()[finding.number].name;
    }
    std::string operator()(const op::Constant & /*constant*/) const { return "weight"; }
    std::string operator()(const op::Reshape & /*reshape*/) const { return "reshape"; }
    std::string operator()(const op::Expand & /*expand*/) const { return "expand"; }
    std::string operator()(const op::Elementwise & /*elementwise*/) const { return "elementwise"; }
    std::string operator()(const op::Matmul & /*matmul*/) const { return "matmul"; }
    std::string operator()(const op::Quantise & /*quantise*/) const { return "quantise"; }
    std::string operator()(const op::Dequantise & /*dequantise*/) const { return "dequantise"; }
    std::string operator()(const op::Cast & /*cast*/) const { return "cast"; }
    std::string operator()(const op::Concat &concat) const {
        return fmt::format("concat axis={}", concat.axis);
    }
    std::string operator()(const op::Transpose &transpose) const {
        return fmt::format("transpose order={}", fmt::join(transpose.order, ","));
    }
    std::string operator()(const op::Slice &slice) const {
        return fmt::format("slice axis={} start={} step={}", slice.axis, text(slice.start), slice.step);
    }
    std::string operator()(const op::SecondResult & /*result*/) const { return "second result"; }
    std::string operator()(const op::Norm &norm) const {
        return fmt::format("{} axes={} groups={} epsilon={}", word_for(norm.kind, norm_words),
                           fmt::join(norm.axes, ","), text(norm.groups), norm.epsilon);
    }
    std::string operator()(const op::Kernel &kernel) const {
        std::string words = tilewright::to_text(kernel.problem);
        for (const Number &number : dynamic_numbers(kernel.problem)) {
            words += " ?=" + text(kernel.sizes.at(number.slot));
        }
        return words + steps_text("input_steps", kernel.input_steps);
    }
};

std::string definition_text(const Graph &graph, Id id, const std::function<std::string(Size)> &text) {
    const Node &node = graph[id];
    std::vector<std::string> extents(node.shape.size());
    std::ranges::transform(node.shape, extents.begin(), text);
    return fmt::format("{}{}{}{} -> {} {}", std::visit(OperationText{graph.unknowns, text}, node.operation),
                       node.inputs.empty() ? "" : " of %", fmt::join(node.inputs, ",%"),
                       steps_text("steps", node.steps), extents.empty() ? "scalar" : joined(extents, "x"),
                       word_for(node.type, dtype_words));
}

}  // namespace

// Equal formulas are one object, and the text of a long one would not tell it from another.
std::string identity_of(const Graph &graph, Id id) {
    return definition_text(graph, id, [](Size size) {
        const Size plain = canonical(size);
        return plain.is_known() ? std::to_string(plain) : fmt::to_string(fmt::ptr(plain.formula()));
    });
}

std::string to_text(const Graph &graph) {
    std::string text;
    for (Id id = 0; id < graph.size(); ++id) {
        text += fmt::format("%{} {} = {}\n", id, graph[id].name,
                            definition_text(graph, id, [&](Size size) { return graph.unknowns.text(size); }));
    }
    for (const Port &output : graph.outputs) {
        text += fmt::format("output {} = %{}\n", output.name, output.id);
    }
    return text;
}

}  // namespace tilewright::network
