#include "network/graph.h"

#include <utility>

namespace tilewright::network {

void change_operands(Steps &steps, const std::function<Id(Id)> &change) {
    for (ChainStep &step : steps) {
        for (StepArgument &argument : step.arguments) {
            argument.index = argument.kind == StepArgument::operand ? change(argument.index) : argument.index;
        }
    }
}

std::vector<Id> operands_of(const Steps &steps) {
    std::vector<Id> ids;
    for (const ChainStep &step : steps) {
        for (const StepArgument &argument : step.arguments) {
            if (argument.kind == StepArgument::operand) {
                ids.push_back(argument.index);
            }
        }
    }
    return ids;
}

std::vector<Id> Node::reads() const {
    std::vector<Id> ids = inputs;
    if (const auto *kernel = as<op::Kernel>()) {
        std::ranges::copy(operands_of(kernel->input_steps), std::back_inserter(ids));
    }
    std::ranges::copy(operands_of(steps), std::back_inserter(ids));
    return ids;
}

void Node::change_reads(const std::function<Id(Id)> &change) {
    std::ranges::transform(inputs, inputs.begin(), change);
    if (auto *kernel = as<op::Kernel>()) {
        change_operands(kernel->input_steps, change);
    }
    change_operands(steps, change);
}

Id Graph::add(Node node) {
    nodes.push_back(std::move(node));
    return size() - 1;
}

const Array *Graph::constant(Id id) const {
    const auto *held = nodes[id].as<op::Constant>();
    return held != nullptr ? &held->array : nullptr;
}

std::optional<double> Graph::lone_value(Id id) const {
    const Array *array = constant(id);
    return array != nullptr && array->elements() == 1 ? std::optional(array->at(0)) : std::nullopt;
}

bool Graph::is_quantised() const {
    return std::ranges::any_of(nodes, [](const Node &node) {
        return node.is<op::Quantise, op::Dequantise>() || node.is_quantised_convolution();
    });
}

std::vector<std::set<Id>> Graph::readers() const {
    std::vector<std::set<Id>> sets(nodes.size());
    for (Id id = 0; id < size(); ++id) {
        for (const Id read : nodes[id].reads()) {
            sets[read].insert(id);
        }
    }
    for (const Port &output : outputs) {
        sets[output.id].insert(caller);
    }
    return sets;
}

void Graph::rewrite(const std::function<Id(Id)> &replace) {
    std::vector<Id> replacement(nodes.size());
    for (Id id = 0; id < std::ssize(replacement); ++id) {
        nodes[id].change_reads([&](Id read) { return replacement[read]; });
        const Id first_added = size();
        replacement[id] = replace(id);
        // A new node takes the old one's place, so that it is computed as early.
        if (replacement[id] >= first_added) {
            nodes[id] = nodes[std::exchange(replacement[id], id)];
        }
    }
    for (Port &output : outputs) {
        output.id = replacement[output.id];
    }
    tidy();
}

void Graph::replace_extent(Size formula, Size replacement) {
    for (Id &id = holders_.end; id < size(); ++id) {
        for (const Size extent : nodes[id].shape) {
            if (!extent.is_known() && !nodes[id].is<op::Input>()) {
                holders_.of[extent.formula()].push_back(id);
            }
        }
    }
    for (const Id id : std::exchange(holders_.of[formula.formula()], {})) {
        std::ranges::replace_if(
            nodes[id].shape, [&](Size extent) { return extent.is_same_as(formula); }, replacement);
        holders_.of[replacement.formula()].push_back(id);
    }
}

// Nodes keep the order of the model, and one that a pass has added comes just before its first reader.
void Graph::tidy() {
    std::vector<bool> is_needed(nodes.size());
    std::vector<Id> waiting;
    for (const std::vector<Port> *ports : {&inputs, &outputs, &findings}) {
        std::ranges::transform(*ports, std::back_inserter(waiting), &Port::id);
    }
    while (!waiting.empty()) {
        const Id id = waiting.back();
        waiting.pop_back();
        if (!is_needed[id]) {
            is_needed[id] = true;
            std::ranges::copy(nodes[id].reads(), std::back_inserter(waiting));
        }
    }

    constexpr Id unplaced = -1;
    std::vector<Id> place(nodes.size(), unplaced);
    std::deque<Node> ordered;
    for (Id first = 0; first < size(); ++first) {
        waiting.assign(is_needed[first] ? 1 : 0, first);
        while (!waiting.empty()) {
            const Id id = waiting.back();
            if (place[id] != unplaced) {
                waiting.pop_back();
                continue;
            }
            const std::vector<Id> reads = nodes[id].reads();
            std::copy_if(reads.rbegin(), reads.rend(), std::back_inserter(waiting),
                         [&](Id read) { return place[read] == unplaced; });
            if (waiting.back() == id) {
                place[id] = static_cast<Id>(ordered.size());
                ordered.emplace_back(std::move(nodes[id])).change_reads([&](Id read) { return place[read]; });
            }
        }
    }
    nodes = std::move(ordered);
    holders_ = {};
    for (std::vector<Port> *ports : {&inputs, &outputs, &findings}) {
        for (Port &port : *ports) {
            port.id = place[port.id];
        }
    }
}

}  // namespace tilewright::network
