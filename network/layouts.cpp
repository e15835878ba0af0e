#include "network/layouts.h"

#include <utility>

#include "network/nodes.h"

namespace tilewright::network {

Layouts::Layouts(const Graph &graph, Program &program, const std::vector<Destination> &outputs)
    : graph_(graph), program_(program) {
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (const auto &[place, wish] = outputs[i]; place) {
            destinations_.emplace(graph.outputs[i].id, *place);
        } else if (wish) {
            wanted_.emplace(graph.outputs[i].id, *wish);
        }
    }

    // This goes backwards, so that the first reader has the last word, and a wish passes through a transpose.
    for (Id id = graph.size() - 1; id >= 0; --id) {
        const Node &node = graph[id];
        if (const auto *convolution = node.problem<Convolution>()) {
            wanted_[node.inputs[0]] = format_of_convolution(id);
            if (convolution->is_weight_gradient()) {
                wanted_[node.inputs[1]] = format_of_convolution(id);
            }
        }
        if (const auto *transpose = node.as<op::Transpose>(); transpose != nullptr && wanted_.contains(id)) {
            Format format = wanted_[id];
            for (int64_t &axis : format.order) {
                axis = transpose->order[axis];
            }
            wanted_[node.inputs[0]] = format;
        }
        pass_destination_back(id);
        if (const auto *concat = node.as<op::Concat>()) {
            Size start = 0;
            for (size_t part = 0; part < node.inputs.size(); ++part) {
                if (is_known_as_soon(id, node.inputs[part])) {
                    parts_[node.inputs[part]] = {id, part};
                }
                starts_[id].push_back(start);
                start = canonical(start + graph[node.inputs[part]].shape[concat->axis]);
            }
        }
    }
}

// A tensor can be written into a later one only if the sizes of that have been found by then.
bool Layouts::is_known_as_soon(Id later, Id earlier) const {
    return graph_.unknowns.stage(graph_[later].shape) <= graph_.unknowns.stage(graph_[earlier].shape);
}

// If an output is only a view of a tensor, that tensor can be written straight into the caller's memory.
void Layouts::pass_destination_back(Id id) {
    const Node &node = graph_[id];
    if (!destinations_.contains(id) || !node.is<op::Transpose, op::Reshape>() ||
        !is_known_as_soon(id, node.inputs[0])) {
        return;
    }
    const auto *transpose = node.as<op::Transpose>();
    const std::optional<View> view = transpose != nullptr
                                         ? destinations_[id].transposed(inverse_order(transpose->order))
                                         : destinations_[id].reshaped(graph_[node.inputs[0]].shape);
    if (view) {
        destinations_.emplace(node.inputs[0], *view);
    }
}

DataType Layouts::inner_type(DataType type) const {
    return is_floating(type) ? graph_.precision.dtype.value_or(type) : type;
}

Format Layouts::format_of_convolution(Id convolution) const {
    const Convolution &problem = *graph_[convolution].problem<Convolution>();
    return {order_of(problem.layout, graph_[convolution].rank()), inner_type(problem.dtype)};
}

// Concatenations may be nested many thousands deep, so this climbs to the first that has a place, or to the
// outermost, and then hands the parts down.
View Layouts::destination(Id id, const Format &natural) {
    Format format = natural;
    std::vector<Id> unplaced_parts;
    for (Id tensor = id; !destinations_.contains(tensor);) {
        format = wanted_.contains(tensor) ? wanted_[tensor] : format;
        if (parts_.contains(tensor)) {
            unplaced_parts.push_back(std::exchange(tensor, parts_[tensor].first));
        } else {
            destinations_[tensor] = allocate(graph_[tensor].shape, format);
        }
    }
    for (; !unplaced_parts.empty(); unplaced_parts.pop_back()) {
        const auto [concatenation, part] = parts_[unplaced_parts.back()];
        destinations_[unplaced_parts.back()] = part_of(destinations_[concatenation], concatenation, part);
    }
    return destinations_[id];
}

View Layouts::part_of(const View &whole, Id concatenation, size_t part) const {
    const Node &node = graph_[concatenation];
    const int64_t axis = std::get<op::Concat>(node.operation).axis;
    return whole.sliced(axis, starts_.at(concatenation)[part], graph_[node.inputs[part]].shape[axis]);
}

Size bytes_for(const Sizes &shape, DataType type) {
    return canonical(round_up(product_of(shape) * element_bytes(type), buffer_alignment));
}

View allocate(const Sizes &shape, const Format &format, Program &program) {
    program.buffers.push_back({Buffer::workspace, 0, bytes_for(shape, format.type)});
    return View::dense(static_cast<int>(program.buffers.size() - 1), format.type, shape, format.order);
}

}  // namespace tilewright::network
