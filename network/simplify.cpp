#include <optional>

#include "network/nodes.h"
#include "network/passes.h"
#include "network/printer.h"

namespace tilewright::network {
namespace {

// Whether the node only adds the number 0 to its input, or multiplies it by 1. Weights that happen to hold
// those values do not count, since they may be trained.
bool changes_nothing(const Graph &graph, const Node &node) {
    if (!node.is<op::Elementwise>() || node.steps.size() != 1 || node.steps[0].arguments.size() != 2 ||
        !graph[node.inputs[0]].is_like(node)) {
        return false;
    }
    const auto &[function, arguments, type] = node.steps[0];
    if (std::ranges::count(arguments, StepArgument::value, &StepArgument::kind) == 0) {
        return false;
    }
    const auto equals = [](const StepArgument &argument, float value) {
        return argument.kind == StepArgument::number && argument.constant == value;
    };
    switch (function) {
    case StepFunction::add: return equals(arguments[0], 0) || equals(arguments[1], 0);
    case StepFunction::mul: return equals(arguments[0], 1) || equals(arguments[1], 1);
    case StepFunction::sub: return equals(arguments[1], 0);
    case StepFunction::div: return equals(arguments[1], 1);
    default: return false;
    }
}

bool works_by_element(const Node &node) {
    return node.is<op::Elementwise, op::Quantise, op::Dequantise>();
}

// The view that hides a computed tensor of the node's shape from it, if there is one: a transpose, or a
// reshape that only drops axes of 1 from the front.
std::optional<Id> view_to_sink(const Graph &graph, const Node &node) {
    for (const Id id : node.reads()) {
        const Node &view = graph[id];
        if (!view.is<op::Transpose, op::Reshape>() || !same(view.shape, node.shape)) {
            continue;
        }
        const Node &source = graph[view.inputs[0]];
        if (view.is<op::Transpose>() ? source.is_forward_convolution() || works_by_element(source)
                                     : same(source.shape, at_rank(view.shape, source.rank()))) {
            return id;
        }
    }
    return std::nullopt;
}

// Gives a tensor equal to the node's, in which its views come last.
Id with_views_sunk(Graph &graph, Id id) {
    const std::optional<Id> found =
        works_by_element(graph[id]) ? view_to_sink(graph, graph[id]) : std::nullopt;
    if (!found) {
        return id;
    }
    const Node &view = graph[*found];
    const auto *transpose = view.as<op::Transpose>();
    Builder build(graph, graph[id].name);
    Node inner = graph[id];
    inner.shape = graph[view.inputs[0]].shape;
    inner.change_reads([&](Id read) {
        // A scalar keeps its shape, by which `recognise` knows it for a number.
        if (graph[read].shape.empty()) {
            return read;
        }
        const Id widened = build.reshape(read, at_rank(graph[read].shape, inner.rank()));
        return transpose != nullptr ? build.transpose(widened, inverse_order(transpose->order)) : widened;
    });
    const Id added = graph.add(inner);
    return transpose != nullptr ? build.transpose(added, transpose->order)
                                : build.reshape(with_views_sunk(graph, added), view.shape);
}

}  // namespace

void simplify(Graph &graph) {
    // Constants are one only if they share their bytes. Equal values may differ after more training.
    std::map<std::pair<std::string, const void *>, Id> first_with_definition;
    graph.rewrite([&](Id id) {
        const Node &node = graph[id];
        if (changes_nothing(graph, node)) {
            return node.inputs[0];
        }
        const Array *array = graph.constant(id);
        const std::pair definition(identity_of(graph, id),
                                   array != nullptr ? array->bytes().data() : nullptr);
        return node.is<op::Input>() ? id : first_with_definition.emplace(definition, id).first->second;
    });
}

void sink_transposes(Graph &graph) {
    graph.rewrite([&](Id id) {
        const Node &node = graph[id];
        return node.is<op::Reshape, op::Transpose>()
                   ? Builder(graph, node.name).rearrange_as(node.inputs[0], node)
                   : with_views_sunk(graph, id);
    });
    simplify(graph);
}

}  // namespace tilewright::network
