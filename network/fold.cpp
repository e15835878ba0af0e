#include "network/fold.h"

#include <cmath>
#include <optional>

#include "network/nodes.h"
#include "network/passes.h"
#include "support/refusal.h"

namespace tilewright::network {
namespace {

// A convolution's result after some steps: `scale * sum + shift`, for each output channel.
struct Affine {
    std::vector<double> scale, shift;
    bool is_scaled = false;
};

// The argument's value in each channel, if it is a constant that varies along no other axis.
std::optional<std::vector<double>> per_channel(const Graph &graph, const Node &node, StepArgument argument) {
    const int64_t channels = node.shape[1];
    if (argument.kind == StepArgument::number) {
        return std::vector<double>(channels, argument.constant);
    }
    const Array *array = argument.kind == StepArgument::operand ? graph.constant(argument.index) : nullptr;
    if (array != nullptr && array->elements() == 1) {
        return std::vector<double>(channels, array->at(0));
    }
    if (array == nullptr || array->elements() != channels ||
        !at_rank(graph[argument.index].shape, node.rank())[1].is(channels)) {
        return std::nullopt;
    }
    const std::vector<float> values = array->floats();
    return std::vector<double>(values.begin(), values.end());
}

// The same after the node's step, if that is affine too. A factor that is not finite, or that could take
// weights out of their type's range, stays a step. In f16 an ordinary one could, so there every factor does:
// the steps must not depend on how the model was trained.
std::optional<Affine> after_step(const Graph &graph, const Node &node, Affine affine) {
    const auto &[function, arguments, type] = node.steps[0];
    const bool commutes = function == StepFunction::add || function == StepFunction::mul;
    if (!commutes && function != StepFunction::sub && function != StepFunction::div) {
        return std::nullopt;
    }
    const bool is_first = arguments[0].kind == StepArgument::value;
    const auto values = per_channel(graph, node, arguments[is_first ? 1 : 0]);
    const bool is_second = arguments[1].kind == StepArgument::value;
    if (!values || (!is_first && (!is_second || !commutes))) {
        return std::nullopt;
    }
    affine.is_scaled |= function == StepFunction::mul || function == StepFunction::div;
    if (affine.is_scaled && graph.precision.dtype.value_or(node.type) == DataType::f16) {
        return std::nullopt;
    }
    constexpr double widest = 1e12;
    for (size_t c = 0; c < values->size(); ++c) {
        const double value = (*values)[c];
        const double factor = function == StepFunction::mul   ? value
                              : function == StepFunction::div ? 1 / value
                                                              : 1;
        const double addend = function == StepFunction::add   ? value
                              : function == StepFunction::sub ? -value
                                                              : 0;
        affine.scale[c] *= factor;
        affine.shift[c] = affine.shift[c] * factor + addend;
        const double magnitude = std::abs(affine.scale[c]);
        if (std::isnan(magnitude) || magnitude > widest || !std::isfinite(affine.shift[c])) {
            return std::nullopt;
        }
    }
    return affine;
}

// A transposed convolution's weights are Cin x Cout/groups, so there the channel depends on the row's group.
Array scaled_weights(const Array &weights, const Convolution &problem, const std::vector<double> &scale) {
    const int64_t rows = weights.shape()[0];
    const int64_t columns = weights.shape()[1];
    std::vector<double> factors = scale;
    if (problem.kind == Convolution::transpose) {
        factors.resize(rows * columns);
        for (int64_t i = 0; i < rows * columns; ++i) {
            factors[i] = scale[i / columns / (rows / problem.groups) * columns + i % columns];
        }
    }
    return weights.scaled(factors, weights.elements() / std::ssize(factors));
}

// The last step that is folded becomes the convolution, with weights of its own: others may share the old.
void fold_affine_steps(Graph &graph, Id id, const std::vector<std::set<Id>> &readers) {
    Node convolution = graph[id];
    const Convolution problem = *convolution.problem<Convolution>();
    const auto constants = std::span(convolution.inputs).subspan(1);
    if (problem.activation != Activation::none || !convolution.steps.empty() || problem.is_fused() ||
        !std::ranges::all_of(constants, [&](Id input) { return graph[input].is<op::Constant>(); })) {
        return;
    }
    const int64_t channels = convolution.shape[1];
    Affine affine = {std::vector<double>(channels, 1), std::vector<double>(channels, 0)};
    for (int64_t c = 0; c < channels && constants.size() > 1; ++c) {
        affine.shift[c] = graph.constant(constants[1])->at(c);
    }

    Id last = id;
    while (readers[last].size() == 1 && !readers[last].contains(Graph::caller)) {
        const Id next = *readers[last].begin();
        const Node &node = graph[next];
        const bool is_one_step = node.is<op::Elementwise>() && node.steps.size() == 1 &&
                                 node.inputs[0] == last && node.is_like(convolution);
        const std::optional<Affine> further = is_one_step ? after_step(graph, node, affine) : std::nullopt;
        if (!further) {
            break;
        }
        affine = *further;
        last = next;
    }
    if (last == id) {
        return;
    }

    Builder build(graph, convolution.name);
    if (affine.is_scaled) {
        convolution.inputs[1] =
            build.constant(scaled_weights(*graph.constant(constants[0]), problem, affine.scale));
    }
    convolution.inputs.resize(2);
    convolution.inputs.push_back(
        build.constant({{channels}, std::vector<float>(affine.shift.begin(), affine.shift.end())}));
    graph[last] = std::move(convolution);
}

}  // namespace

// Zeros add to a convolution's own zeros. Another mode can only take the place of no padding at all.
bool fold_pad(const Graph &graph, Node &node) {
    const Node &source = graph[node.inputs[0]];
    const auto *pad = source.problem<Pad>();
    op::Kernel folded = std::get<op::Kernel>(node.operation);
    auto &problem = folded.problem.get<Convolution>();
    const auto has_open_padding = [](const Op &op) {
        return std::ranges::any_of(op.dynamic,
                                   [](const auto &entry) { return entry.first.key == "padding"; });
    };
    if (pad == nullptr || pad->is_gradient() || problem.kind != Convolution::forward ||
        has_open_padding(*pad) || has_open_padding(problem) || !folded.input_steps.empty() ||
        !problem.fusion.upsampling.empty()) {
        return false;
    }
    const std::vector<Padding> &added = pad->padding;
    const bool is_unpadded = problem.padding == std::vector<Padding>(problem.padding.size());
    const bool both_are_zeros = pad->mode == PadMode::constant && problem.mode == PadMode::constant;
    const auto crops = [](const Padding &ends) { return ends.begin < 0 || ends.end < 0; };
    if (!(is_unpadded || both_are_zeros) || pad->value != 0 || pad->mode == PadMode::symmetric ||
        added[0] != Padding{} || added[1] != Padding{} || std::ranges::any_of(added, crops)) {
        return false;
    }
    problem.mode = pad->mode;
    for (size_t axis = 0; axis < problem.padding.size(); ++axis) {
        problem.padding[axis].begin += added[axis + 2].begin;
        problem.padding[axis].end += added[axis + 2].end;
    }
    folded.set(problem.input, graph[source.inputs[0]].shape, graph.unknowns);
    if (!is_accepted([&] { validate_layer(problem); })) {
        return false;
    }
    node.operation = folded;
    node.inputs[0] = source.inputs[0];
    return true;
}

void fold_into_convolutions(Graph &graph) {
    const std::vector<std::set<Id>> readers = graph.readers();
    for (Id id = static_cast<Id>(readers.size()) - 1; id >= 0; --id) {
        if (graph[id].is_forward_convolution() && !graph[id].is_quantised_convolution()) {
            fold_pad(graph, graph[id]);
            fold_affine_steps(graph, id, readers);
        }
    }
    graph.tidy();
}

}  // namespace tilewright::network
