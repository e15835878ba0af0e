#include "network/quantisers.h"

#include <cmath>

#include "network/nodes.h"
#include "network/passes.h"
#include "problem/shapes.h"

namespace tilewright::network {
namespace {

using F = StepFunction;

StepArgument as_number(double value) {
    return {StepArgument::number, 0, value};
}

// Scales stay operands, so that layers which differ only in those share a kernel.
StepArgument argument_for(const Graph &graph, Id id) {
    const std::optional<double> value = graph.lone_value(id);
    return value && (graph[id].as<op::Constant>()->is_number || is_integer(graph[id].type))
               ? as_number(*value)
               : StepArgument{StepArgument::operand, id};
}

StepArgument running_value(const Steps &steps) {
    return {StepArgument::value, static_cast<int>(steps.size())};
}

void append_unless(Steps &steps, StepFunction function, StepArgument argument, double neutral) {
    if (argument != as_number(neutral)) {
        steps.push_back({function, {running_value(steps), argument}});
    }
}

// This leaves a whole number as the type would store it, so that later steps may be joined to it. As in ONNX
// Runtime, NaN becomes the least.
ChainStep saturation(StepArgument x, DataType type) {
    return {
        F::round_within,
        {x, as_number(static_cast<double>(least_of(type))), as_number(static_cast<double>(most_of(type)))}};
}

Node quantising_chain(const Graph &graph, const Node &node) {
    const Quantiser quantiser(graph, node);
    Steps steps;
    append_unless(steps, F::div, argument_for(graph, quantiser.scale), 1);
    steps.push_back({F::round, {running_value(steps)}});
    append_unless(steps, F::add, argument_for(graph, quantiser.zero_point), 0);
    steps.push_back(saturation(running_value(steps), node.type));
    return {node.name, op::Elementwise{}, {quantiser.source}, node.shape, node.type, steps};
}

// The table has an entry for each index of the axes from the first that has several scales to the last.
Array coded_weight(const Array &codes, const Array &scale, const Array &zero_point) {
    const int64_t rank = std::ssize(codes.shape());
    int64_t first = rank;
    int64_t end = 0;
    for (const Array *array : {&scale, &zero_point}) {
        const Sizes own = at_rank(sizes_of(array->shape()), rank);
        for (int64_t axis = 0; axis < rank; ++axis) {
            first = own[axis].is(1) ? first : std::min(first, axis);
            end = own[axis].is(1) ? end : std::max(end, axis + 1);
        }
    }
    Shape entries(rank, 1);
    for (int64_t axis = first; axis < end; ++axis) {
        entries[axis] = codes.shape()[axis];
    }
    const int64_t run = element_count({codes.shape().begin() + end, codes.shape().end()});
    return Array::decoded(codes, run, scale.expanded(entries).floats(),
                          zero_point.expanded(entries).floats());
}

void decode_constants(Graph &graph) {
    graph.rewrite([&](Id id) {
        const Node &node = graph[id];
        Builder build(graph, node.name);
        const auto is_constant = [&](Id input) { return graph[input].is<op::Constant>(); };
        if (!node.is<op::Dequantise, op::Reshape, op::Transpose>() ||
            !std::ranges::all_of(node.inputs, is_constant)) {
            return id;
        }
        const auto input = [&](size_t number) { return *graph.constant(node.inputs[number]); };
        return node.is<op::Dequantise>() ? build.constant(coded_weight(input(0), input(1), input(2)))
                                         : build.rearrange_as(node.inputs[0], node);
    });
}

// It costs a chain less to dequantise for itself than to read a tensor that is four times as large.
void repeat_dequantisers(Graph &graph) {
    for (Id id = 0, end = graph.size(); id < end; ++id) {
        if (graph[id].is<op::Elementwise, op::Quantise>()) {
            std::map<Id, Id> copies;
            graph[id].change_reads([&](Id read) {
                if (!copies.contains(read)) {
                    copies[read] = graph[read].is<op::Dequantise>() ? graph.add(graph[read]) : read;
                }
                return copies[read];
            });
        }
    }
}

// A store saturates by itself, but makes NaN a zero, which is the least value only of an unsigned type.
void drop_last_saturation(Node &node) {
    const int count = static_cast<int>(node.steps.size());
    if (node.type == DataType::u8 && count > 1 &&
        node.steps.back() == saturation({StepArgument::value, count - 1}, node.type)) {
        node.steps.pop_back();
    }
}

// Gives the step of this function that makes the value, or null.
const ChainStep *maker(const Steps &steps, StepArgument value, StepFunction function) {
    const ChainStep *step =
        value.kind == StepArgument::value && value.index > 0 ? &steps[value.index - 1] : nullptr;
    return step != nullptr && step->function == function && !is_integer(step->type) ? step : nullptr;
}

// Sums of such numbers are exact.
bool is_small_whole(StepArgument argument) {
    return argument.kind == StepArgument::number && argument.constant == std::trunc(argument.constant) &&
           std::abs(argument.constant) <= UINT16_MAX;
}

// Where a chain quantises a value and dequantises it again, the zero point cancels:
// round_within(round(x) + z, low, high) - z is round_within(x, low - z, high - z). A z of 0 takes no steps.
std::optional<ChainStep> round_trip(const Steps &steps, const ChainStep &last) {
    const bool is_shifted = last.function == F::sub && !is_integer(last.type);
    const ChainStep *saturating = is_shifted ? maker(steps, last.arguments[0], F::round_within) : &last;
    if (saturating == nullptr || saturating->function != F::round_within) {
        return std::nullopt;
    }
    const StepArgument zero = is_shifted ? last.arguments[1] : as_number(0);
    StepArgument rounded = saturating->arguments[0];
    if (is_shifted) {
        const ChainStep *adding = maker(steps, rounded, F::add);
        if (adding == nullptr || adding->arguments[1] != zero) {
            return std::nullopt;
        }
        rounded = adding->arguments[0];
    }
    const ChainStep *rounding = maker(steps, rounded, F::round);
    const StepArgument low = saturating->arguments[1];
    const StepArgument high = saturating->arguments[2];
    if (rounding == nullptr || !std::ranges::all_of(std::array{zero, low, high}, is_small_whole)) {
        return std::nullopt;
    }
    return ChainStep{F::round_within,
                     {rounding->arguments[0], as_number(low.constant - zero.constant),
                      as_number(high.constant - zero.constant)}};
}

void drop_unread_steps(Steps &steps) {
    for (int value = static_cast<int>(steps.size()) - 1; value > 0; --value) {
        const auto reads_it = [&](const ChainStep &step) {
            return std::ranges::count(step.arguments, StepArgument{StepArgument::value, value}) > 0;
        };
        if (std::ranges::none_of(steps, reads_it)) {
            steps.erase(steps.begin() + value - 1);
            for (ChainStep &step : steps) {
                for (StepArgument &argument : step.arguments) {
                    argument.index -= argument.kind == StepArgument::value && argument.index > value ? 1 : 0;
                }
            }
        }
    }
}

void shorten_round_trips(Steps &steps) {
    const Steps given = steps;
    for (ChainStep &step : steps) {
        step = round_trip(given, step).value_or(step);
    }
    if (steps != given) {
        drop_unread_steps(steps);
    }
}

// Whether step i is this function of the running value, and of a constant if it takes two arguments.
bool is_on_running_value(const Graph &graph, const Steps &steps, int i, StepFunction function) {
    const std::vector<StepArgument> &arguments = steps[i].arguments;
    return steps[i].function == function && arguments[0] == StepArgument{StepArgument::value, i} &&
           (arguments.size() == 1 ||
            (arguments[1].kind == StepArgument::operand && graph[arguments[1].index].is<op::Constant>()));
}

// A division takes longer than all the rest of requantising. So relu(sum * a + b) / s becomes
// relu(sum * (a / s) + b / s), which is as accurate.
void fold_division(Graph &graph, Node &convolution) {
    Steps steps = convolution.steps;
    int at = 0;
    for (; at < std::ssize(steps); ++at) {
        std::vector<StepArgument> &arguments = steps[at].arguments;
        if ((steps[at].function == F::add || steps[at].function == F::mul) &&
            arguments[0].kind != StepArgument::value) {
            std::swap(arguments[0], arguments[1]);
        }
        const auto is = [&](StepFunction function) {
            return is_on_running_value(graph, steps, at, function);
        };
        if (!is(F::mul) && (at == 0 || !(is(F::add) || is(F::relu)))) {
            break;
        }
    }
    if (at == 0 || at == std::ssize(steps) || !is_on_running_value(graph, steps, at, F::div)) {
        return;
    }
    const double divisor = graph.lone_value(steps[at].arguments[1].index).value_or(0);
    bool is_sound = divisor > 0 && std::isfinite(divisor);
    steps.erase(steps.begin() + at);
    for (int i = 0; i < std::ssize(steps) && is_sound; ++i) {
        for (auto &[kind, index, constant] : steps[i].arguments) {
            if (i >= at && kind == StepArgument::value && index > 0) {
                is_sound &= index-- > at;  // Nothing else may read a value from before the division.
            } else if (i < at && kind == StepArgument::operand && (i == 0 || steps[i].function == F::add)) {
                const Array &old = *graph.constant(index);
                const Array folded = old.scaled(std::array{1 / divisor}, old.elements());
                is_sound &= std::ranges::all_of(folded.floats(), [](float x) { return std::isfinite(x); });
                index = Builder(graph, convolution.name).constant(folded);
            }
        }
    }
    convolution.steps = is_sound ? steps : convolution.steps;
}

}  // namespace

Quantiser::Quantiser(const Graph &graph, const Node &node)
    : source(node.inputs[0]),
      scale(node.inputs[1]),
      zero_point(node.inputs[2]),
      byte_type(node.is<op::Quantise>() ? node.type : graph[source].type),
      is_per_tensor(graph[scale].shape.empty() && graph[zero_point].shape.empty()),
      fixed_zero_point(graph.lone_value(zero_point)) {
    if (const double value = graph.lone_value(scale).value_or(0); value > 1e-30 && value < 1e30) {
        sound_scale = value;
    }
}

bool Quantiser::matches(const Quantiser &other) const {
    return byte_type == other.byte_type && sound_scale && sound_scale == other.sound_scale &&
           fixed_zero_point && fixed_zero_point == other.fixed_zero_point;
}

std::optional<Quantiser> dequantiser_of(const Graph &graph, Id id) {
    return graph[id].is<op::Dequantise>() ? std::optional(Quantiser(graph, graph[id])) : std::nullopt;
}

Node dequantising_chain(const Graph &graph, const Quantiser &quantiser, Id x, const std::string &name) {
    Steps steps;
    append_unless(steps, F::sub, argument_for(graph, quantiser.zero_point), 0);
    append_unless(steps, F::mul, argument_for(graph, quantiser.scale), 1);
    return {name, op::Elementwise{}, {x}, graph[x].shape, DataType::f32, steps};
}

void spell_out_quantisers(Graph &graph) {
    decode_constants(graph);
    repeat_dequantisers(graph);
    for (Node &node : graph.nodes) {
        if (node.is<op::Quantise>()) {
            node = quantising_chain(graph, node);
        } else if (node.is<op::Dequantise>()) {
            node = dequantising_chain(graph, {graph, node}, node.inputs[0], node.name);
        }
    }
    graph.tidy();
}

void shorten_requantising(Graph &graph) {
    for (Id id = 0, end = graph.size(); id < end; ++id) {
        drop_last_saturation(graph[id]);
        shorten_round_trips(graph[id].steps);
        if (graph[id].is_quantised_convolution()) {
            fold_division(graph, graph[id]);
        }
    }
    graph.tidy();
}

}  // namespace tilewright::network
