// Moves each `dequantise` past the ops that can work on bytes, until it meets a `quantise` that undoes it.
#include "network/nodes.h"
#include "network/passes.h"
#include "network/quantisers.h"

namespace tilewright::network {
namespace {

// How a kernel that reads dequantised values can read the bytes instead.
enum class OnBytes {
    cannot,
    selects,   // Its results are among its inputs, so they are bytes too.
    averages,  // Its weights add up to one, so its results can be dequantised afterwards.
};

OnBytes on_bytes(const Pool &pool, const Quantiser &quantiser) {
    const auto is_padded = [](const Window &window) { return window.padding_begin + window.padding_end > 0; };
    if (pool.kind == Pool::average) {
        const bool counts_zeros = pool.count_include_pad && std::ranges::any_of(pool.windows, is_padded);
        return !counts_zeros || quantiser.fixed_zero_point == 0.0 ? OnBytes::averages : OnBytes::cannot;
    }
    // No byte stands for the maximum of a window that meets only padding.
    const auto may_miss = [&](const Window &window) { return window.dilation > 1 && is_padded(window); };
    return std::ranges::none_of(pool.windows, may_miss) ? OnBytes::selects : OnBytes::cannot;
}

OnBytes on_bytes(const Node &node, const Quantiser &quantiser) {
    if (!quantiser.is_per_tensor || !quantiser.sound_scale || !node.steps.empty()) {
        return OnBytes::cannot;
    }
    if (const auto *pool = node.problem<Pool>()) {
        return on_bytes(*pool, quantiser);
    }
    if (const auto *reduction = node.problem<Reduce>()) {
        return reduction->kind == Reduce::mean && node.type == DataType::f32 ? OnBytes::averages
                                                                             : OnBytes::cannot;
    }
    if (const auto *resize = node.problem<Elementwise>()) {
        return std::ranges::any_of(resize->map, &AxisMap::crops) ? OnBytes::cannot
               : resize->blends()                                ? OnBytes::averages
                                                                 : OnBytes::selects;
    }
    return node.problem<Take>() != nullptr ? OnBytes::selects : OnBytes::cannot;
}

class ByteKeeper {
public:
    ByteKeeper(Graph &graph, const std::vector<std::set<Id>> &readers, Id id)
        : graph_(graph), readers_(readers), node_(graph[id]), build_(graph, node_.name) {}

    // Gives a tensor that equals the node's, if there is a better way to it.
    std::optional<Id> replacement() {
        if (node_.is<op::Quantise>()) {
            return quantised_in_parts({graph_, node_});
        }
        const auto input = node_.inputs.empty() ? std::nullopt : dequantiser_of(graph_, node_.inputs[0]);
        if (!input || node_.type != DataType::f32) {
            return std::nullopt;
        }
        if (node_.is<op::Transpose, op::Reshape>()) {
            return rearranged(*input);
        }
        // Weights are better dequantised once, but a table that is only looked up stays small.
        if (graph_[input->source].is<op::Constant>() && node_.problem<Take>() == nullptr) {
            return std::nullopt;
        }
        return node_.is<op::Concat>()                                      ? joined(*input)
               : node_.is<op::Slice, op::Expand>() && input->is_per_tensor ? selected(*input)
               : node_.is<op::Kernel>()                                    ? computed(*input)
                                                                           : std::nullopt;
    }

private:
    Id dequantised(Id bytes, const Quantiser &like) {
        return build_.dequantise(bytes, like.scale, like.zero_point);
    }

    // The node, reading the bytes, and giving a result of this type.
    Node reading(const Quantiser &input, DataType type) const {
        Node node = node_;
        node.inputs[0] = input.source;
        node.type = type;
        if (auto *kernel = node.as<op::Kernel>()) {
            kernel->problem->dtype = input.byte_type;
        }
        if (auto *streaming = node.problem<Streaming>()) {
            streaming->output_type = type;
        }
        return node;
    }

    std::optional<Id> selected(const Quantiser &input) {
        return dequantised(graph_.add(reading(input, input.byte_type)), input);
    }

    std::optional<Id> computed(const Quantiser &input) {
        const OnBytes way = on_bytes(node_, input);
        if (way == OnBytes::averages) {
            const Id averages = graph_.add(reading(input, DataType::f32));
            return graph_.add(dequantising_chain(graph_, input, averages, node_.name));
        }
        return way == OnBytes::selects ? selected(input) : std::nullopt;
    }

    std::optional<Id> joined(const Quantiser &first) {
        std::vector<Id> parts;
        for (const Id part : node_.inputs) {
            const std::optional<Quantiser> own = dequantiser_of(graph_, part);
            if (!own || !own->matches(first)) {
                return std::nullopt;
            }
            parts.push_back(own->source);
        }
        return dequantised(build_.concat(parts, std::get<op::Concat>(node_.operation).axis), first);
    }

    // The node's view of a tensor that broadcasts to its input. A reshape must keep each axis that has
    // several elements.
    std::optional<Id> viewed(Id x) {
        const Sizes &from = graph_[node_.inputs[0]].shape;
        const Sizes own = at_rank(graph_[x].shape, std::ssize(from));
        if (graph_[x].shape.empty()) {
            return x;
        }
        if (const auto *transpose = node_.as<op::Transpose>()) {
            return build_.transpose(build_.reshape(x, own), transpose->order);
        }
        const auto before = [](const Sizes &shape, int64_t axis) {
            return product_of({shape.begin(), shape.begin() + axis});
        };
        Sizes shape(node_.shape.size(), 1);
        for (int64_t axis = 0, kept = 0; axis < std::ssize(own); ++axis) {
            if (own[axis].is(1)) {
                continue;
            }
            while (kept < node_.rank() && !(same(node_.shape[kept], from[axis]) &&
                                            same(before(node_.shape, kept), before(from, axis)))) {
                ++kept;
            }
            if (kept == node_.rank()) {
                return std::nullopt;
            }
            shape[kept] = own[axis];
        }
        return build_.reshape(x, shape);
    }

    std::optional<Id> rearranged(const Quantiser &input) {
        const std::optional<Id> scale = viewed(input.scale);
        const std::optional<Id> zero_point = viewed(input.zero_point);
        if (!scale || !zero_point) {
            return std::nullopt;
        }
        return build_.dequantise(build_.rearrange_as(input.source, node_), *scale, *zero_point);
    }

    // Whether the node is a ReLU or a ReLU6 that cuts off only what the quantiser's range does anyway.
    bool is_idle_activation(const Node &node, const Quantiser &quantiser) const {
        if (!node.is<op::Elementwise>() || node.steps.size() != 1 || !quantiser.sound_scale ||
            quantiser.fixed_zero_point != static_cast<double>(least_of(quantiser.byte_type)) ||
            graph_[node.inputs[0]].type != DataType::f32 || !same(graph_[node.inputs[0]].shape, node.shape) ||
            node.steps[0].arguments[0].kind != StepArgument::value) {
            return false;
        }
        const StepFunction function = node.steps[0].function;
        return function == StepFunction::relu ||
               (function == StepFunction::relu6 && 6 / *quantiser.sound_scale > 254.75);
    }

    Id quantised(Id x, const Quantiser &quantiser) {
        x = is_idle_activation(graph_[x], quantiser) ? graph_[x].inputs[0] : x;
        const std::optional<Quantiser> earlier = dequantiser_of(graph_, x);
        return earlier && earlier->matches(quantiser)
                   ? earlier->source
                   : build_.quantise(x, quantiser.scale, quantiser.zero_point, quantiser.byte_type);
    }

    // Each part of a concatenation is then written as bytes, by the kernel that computes it.
    Id quantised_in_parts(const Quantiser &quantiser) {
        const Node &source = graph_[quantiser.source];
        const auto *concat = source.as<op::Concat>();
        if (concat == nullptr || !quantiser.is_per_tensor || readers_[quantiser.source].size() > 1) {
            return quantised(quantiser.source, quantiser);
        }
        std::vector<Id> parts = source.inputs;
        std::ranges::transform(parts, parts.begin(), [&](Id part) { return quantised(part, quantiser); });
        return build_.concat(parts, concat->axis);
    }

    Graph &graph_;
    const std::vector<std::set<Id>> &readers_;
    const Node &node_;
    Builder build_;
};

}  // namespace

void keep_bytes(Graph &graph) {
    const std::vector<std::set<Id>> readers = graph.readers();
    graph.rewrite([&](Id id) { return ByteKeeper(graph, readers, id).replacement().value_or(id); });
}

}  // namespace tilewright::network
