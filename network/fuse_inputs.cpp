#include <optional>

#include "network/chains.h"
#include "network/passes.h"
#include "problem/streaming_sizes.h"
#include "problem/validate.h"
#include "support/refusal.h"

namespace tilewright::network {
namespace {

// These take an instruction or two, where the others take dozens.
bool is_cheap(const ChainStep &step) {
    using enum StepFunction;
    constexpr std::array cheap = {identity, neg, abs, relu, relu6,      hardswish, add,
                                  sub,      mul, min, max,  leaky_relu, clamp,     hardsigmoid};
    return std::ranges::count(cheap, step.function) > 0;
}

// A convolution applies its input's steps each time that it stages an element, which where windows overlap is
// several times. In 16 bits it must round them too, and it forgoes dot products.
bool repays_fusing(const Graph &graph, const Problem &problem, const Steps &steps) {
    const bool reads_once =
        std::ranges::all_of(std::span(problem.weight).subspan(2), [](int64_t taps) { return taps == 1; });
    return graph.precision.dtype.value_or(problem.dtype) == DataType::f32 &&
           (reads_once || std::ranges::all_of(steps, is_cheap));
}

// The factor for each spatial axis, if the node does nothing but repeat each element.
std::optional<Shape> upsampling_of(const Graph &graph, const Node &node) {
    const op::Resample &resample = std::get<op::Resample>(node.operation);
    Shape factors;
    for (const auto &[kind, extent, scale, offset, divisor] : sized_map(resample.problem)) {
        const int axis = static_cast<int>(factors.size());
        const bool is_fixed_line =
            kind == MapKind::nearest && scale.is_known() && offset.is_known() && divisor.is_known();
        const int64_t factor = is_fixed_line && scale > 0 ? divisor / scale : Size(1);
        const bool repeats = is_fixed_line && divisor == factor * scale && offset >= 0 && offset < scale &&
                             same({graph[node.inputs[0]].shape[axis] * factor}, {node.shape[axis]});
        if ((kind != MapKind::same && !repeats) || (axis < 2 && factor != 1)) {
            return std::nullopt;
        }
        factors.push_back(factor);
    }
    return Shape(factors.begin() + 2, factors.end());
}

// The convolution `reader`, changed to do the work of the chain or the upsampling that is its input.
std::optional<Node> with_input_fused(const Graph &graph, Node reader, Id input) {
    auto *convolution = &std::get<op::Convolution>(reader.operation);
    const Node &producer = graph[input];
    const Node &source = graph[producer.inputs[0]];
    if (reader.inputs[0] != input || std::ranges::count(reader.reads(), input) > 1 ||
        source.type != producer.type) {
        return std::nullopt;
    }
    Problem &problem = convolution->problem;
    if (producer.is<op::Resample>()) {
        const std::optional<Shape> factors = upsampling_of(graph, producer);
        if (!factors || !problem.fusion().upsampling.empty()) {
            return std::nullopt;
        }
        problem.fusion().upsampling = *factors;
        convolution->set_all(Slot::input, source.shape, graph.unknowns);
    } else if (!same(source.shape, producer.shape)) {
        return std::nullopt;
    }
    if (!producer.steps.empty()) {
        if (!convolution->input_steps.empty() || !repays_fusing(graph, problem, producer.steps)) {
            return std::nullopt;
        }
        convolution->input_steps = producer.steps;
    }
    reader.inputs[0] = producer.inputs[0];

    Problem whole = problem;
    whole.fusion().chain = chain_of(graph, reader.steps, reader.shape);
    const Chain &chain = whole.fusion().input_chain = chain_of(graph, convolution->input_steps, source.shape);
    const auto is_per_channel = [](const StepOperand &operand) {
        return operand.kind < StepOperand::full && is_floating(operand.type);
    };
    return std::ranges::all_of(chain.operands, is_per_channel) && is_accepted([&] { validate(whole); })
               ? std::optional(reader)
               : std::nullopt;
}

}  // namespace

// A tensor is spared only if all of its readers can do without it.
void fuse_inputs(Graph &graph) {
    std::vector<std::set<Id>> readers = graph.readers();
    for (Id id = graph.size() - 1; id >= 0; --id) {
        if (!graph[id].is<op::Elementwise, op::Resample>() || readers[id].contains(Graph::caller)) {
            continue;
        }
        std::map<Id, Node> changed;
        for (const Id reader : readers[id]) {
            if (!graph[reader].is<op::Convolution>()) {
                break;
            }
            if (std::optional<Node> node = with_input_fused(graph, graph[reader], id)) {
                changed.emplace(reader, std::move(*node));
            }
        }
        if (changed.size() < readers[id].size()) {
            continue;
        }
        for (const Id read : graph[id].reads()) {
            readers[read].erase(id);
            readers[read].insert(readers[id].begin(), readers[id].end());
        }
        for (auto &[reader, node] : changed) {
            graph[reader] = std::move(node);
        }
    }
    graph.tidy();
}

}  // namespace tilewright::network
