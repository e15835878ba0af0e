#include "harness/check/network_reference.h"

#include <cmath>
#include <numeric>

#include "harness/check/ops/ops.h"
#include "harness/check/storage.h"
#include "network/chains.h"
#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "support/processes.h"

namespace tilewright {
namespace {

namespace op = network::op;
using Index = std::vector<int64_t>;
using network::Id;

double element(const ExactTensor &tensor, const Index &index) {
    return tensor.values[flat_index(tensor.shape, index)];
}

template <typename Function>
ExactTensor tabulated(const Shape &shape, const Function &function) {
    ExactTensor tensor = {shape, std::vector<double>(element_count(shape))};
    Index index(shape.size());
    for (double &value : tensor.values) {
        value = function(index);
        advance(index, shape);
    }
    return tensor;
}

ExactTensor exact(const network::Array &array) {
    int64_t flat = 0;
    return tabulated(array.shape(), [&](const Index & /*index*/) { return array.at(flat++); });
}

// The element of a pad's input that an element of its output copies, or -1 for the constant.
int64_t copied_from(const Pad &pad, Index index) {
    for (size_t axis = 0; axis < index.size(); ++axis) {
        // Only a circular pad crops before it copies.
        const auto [begin, end] = pad.padding[axis];
        const bool crops_first = pad.mode == PadMode::circular;
        const int64_t first = crops_first ? std::max<int64_t>(-begin, 0) : 0;
        const int64_t kept = pad.input[axis] - first + (crops_first ? std::min<int64_t>(end, 0) : 0);
        const int64_t source = padded_source(index[axis] - begin - first, kept, pad.mode);
        if (source < 0) {
            return -1;
        }
        index[axis] = first + source;
    }
    return flat_index(pad.input, index);
}

double activated(const Convolution &problem, double x) {
    switch (problem.activation) {
    case Activation::none: break;
    case Activation::relu: return step_value(StepFunction::relu, x, 0, 0);
    case Activation::relu6: return step_value(StepFunction::relu6, x, 0, 0);
    case Activation::leaky_relu: return step_value(StepFunction::leaky_relu, x, problem.slope, 0);
    case Activation::silu: return step_value(StepFunction::silu, x, 0, 0);
    }
    return x;
}

double value_of_step(const ChainStep &step, const std::array<double, 3> &arguments) {
    const auto [x, y, z] = arguments;
    if (!is_integer(step.type)) {
        return step_value(step.function, x, y, z);
    }
    const auto whole = [&](double value) {
        return wrapped_to(truncated_to(value, DataType::i64), step.type);
    };
    const int64_t first = step.function == StepFunction::where ? (x != 0 ? 1 : 0) : whole(x);
    return static_cast<double>(integer_step_value(step, first, whole(y), whole(z)));
}

ExactTensor exact_moments(const Moments &moments, const ExactTensor &tensor) {
    const int64_t sets = tensor.shape[0] * moments.groups;
    const int64_t count = std::ssize(tensor.values) / sets;
    const int64_t members = tensor.shape[1] / moments.groups;
    ExactTensor both = {{2, tensor.shape[0], tensor.shape[1]}, std::vector<double>(2 * sets * members)};
    for (int64_t set = 0; set < sets; ++set) {
        const auto values = std::span(tensor.values).subspan(set * count, count);
        const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(count);
        double squares = 0;
        for (const double value : values) {
            squares += (value - mean) * (value - mean);
        }
        std::fill_n(both.values.begin() + set * members, members, mean);
        std::fill_n(both.values.begin() + (sets + set) * members, members,
                    1 / std::sqrt(squares / static_cast<double>(count) + moments.epsilon));
    }
    return both;
}

ExactTensor channel_sums(const ExactTensor &tensor) {
    const int64_t channels = tensor.shape[1];
    const int64_t positions = std::ssize(tensor.values) / tensor.shape[0] / channels;
    ExactTensor sums = {{channels}, std::vector<double>(channels)};
    for (int64_t i = 0; i < std::ssize(tensor.values); ++i) {
        sums.values[i / positions % channels] += tensor.values[i];
    }
    return sums;
}

// Works out one node from the values of those before it.
struct Evaluation {
    const network::Graph &graph;
    const network::Node &node;
    const std::vector<ExactTensor> &values;
    Shape &unknowns;
    Shape shape;
    std::map<Id, ExactTensor> &second_results;  // By their kernels.
    Id id;
    const std::function<double(double)> &disturbed;

    const ExactTensor &input(size_t number = 0) const { return values[node.inputs[number]]; }

    ExactTensor operator()(const op::Input & /*input*/) const { throw std::logic_error("an input is given"); }
    ExactTensor operator()(const op::Seed & /*seed*/) const { return {shape, {0}}; }
    ExactTensor operator()(const op::Finding &finding) const {
        unknowns[network::Unknowns::first_found + finding.number] =
            static_cast<int64_t>(input().values.front());
        return input();
    }
    ExactTensor operator()(const op::Constant &constant) const { return exact(constant.array); }
    ExactTensor operator()(const op::Reshape & /*reshape*/) const { return {shape, input().values}; }

    ExactTensor operator()(const op::Expand & /*expand*/) const {
        return tabulated(shape, [&](const Index &index) { return element(input(), index); });
    }

    ExactTensor operator()(const op::Transpose &transpose) const {
        Index from(shape.size());
        return tabulated(shape, [&](const Index &index) {
            for (size_t axis = 0; axis < index.size(); ++axis) {
                from[transpose.order[axis]] = index[axis];
            }
            return element(input(), from);
        });
    }

    ExactTensor operator()(const op::Slice &slice) const {
        const int64_t start = network::value_at(slice.start, unknowns);
        return tabulated(shape, [&](Index index) {
            index[slice.axis] = start + index[slice.axis] * slice.step;
            return element(input(), index);
        });
    }

    ExactTensor operator()(const op::Concat &concat) const {
        return tabulated(shape, [&](Index index) {
            size_t part = 0;
            while (index[concat.axis] >= input(part).shape[concat.axis]) {
                index[concat.axis] -= input(part++).shape[concat.axis];
            }
            return element(input(part), index);
        });
    }

    ExactTensor operator()(const op::Matmul & /*matmul*/) const {
        const size_t rows = shape.size() - 2;
        const int64_t depth = input(0).shape.back();
        return tabulated(shape, [&](Index index) {
            const int64_t column = std::exchange(index.back(), 0);
            const int64_t left = flat_index(input(0).shape, index);
            index[rows] = 0;
            index.back() = column;
            const int64_t right = flat_index(input(1).shape, index);
            double sum = 0;
            for (int64_t k = 0; k < depth; ++k) {
                sum += input(0).values[left + k] * input(1).values[right + k * shape.back()];
            }
            return sum;
        });
    }

    ExactTensor operator()(const op::Cast & /*cast*/) const {
        return tabulated(shape, [&](const Index &index) {
            return cast_value(element(input(), index), graph[node.inputs[0]].type, node.type);
        });
    }

    ExactTensor operator()(const op::Elementwise & /*elementwise*/) const {
        return after_steps(node.steps, input(), shape);
    }

    // The quotient is rounded to f32 first, as the op says.
    ExactTensor operator()(const op::Quantise & /*quantise*/) const {
        const auto least = static_cast<double>(least_of(node.type));
        return tabulated(shape, [&](const Index &index) {
            const auto steps =
                static_cast<float>(disturbed(element(input(), index) / element(input(1), index)));
            const double whole = std::nearbyint(steps) + element(input(2), index);
            return whole > least ? std::min(whole, static_cast<double>(most_of(node.type))) : least;
        });
    }

    ExactTensor operator()(const op::Dequantise & /*dequantise*/) const {
        return tabulated(shape, [&](const Index &index) {
            return (element(input(), index) - element(input(2), index)) * element(input(1), index);
        });
    }

    ExactTensor operator()(const op::SecondResult & /*result*/) const {
        return second_results.at(node.inputs[0]);
    }

    ExactTensor operator()(const op::Kernel &kernel) const {
        const Op &own = kernel.problem;
        if (!own.takes_empty_tensors() && (input().values.empty() || element_count(shape) == 0)) {
            const ExactTensor filled = {
                shape, std::vector<double>(element_count(shape),
                                           stored_value(own.result_of_nothing().value_or(NAN), node.type))};
            return second_results[id] = filled;
        }
        return std::visit([&](const auto &op) { return computed(op); }, typical(kernel.at(unknowns)));
    }

    ExactTensor computed(const Convolution &problem) const {
        if (problem.is_weight_gradient()) {
            second_results[id] = channel_sums(input(1));
            return exact_weight_gradient(problem, input(), input(1));
        }
        return problem.is_input_gradient() ? exact_input_gradient(problem, input(), input(1))
                                           : convolved(problem, node.as<op::Kernel>()->input_steps);
    }

    ExactTensor computed(const Pad &problem) const {
        return problem.is_gradient() ? pad_gradient(problem) : padded(problem);
    }

    // The first of them is the source.
    Operands operands_in_f32(const std::vector<Id> &reads) const {
        Operands operands;
        for (size_t i = 0; i < reads.size(); ++i) {
            const ExactTensor &read = values[reads[i]];
            Tensor &tensor = i == 0 ? operands.source : operands.others.emplace_back();
            tensor = {read.shape, {read.values.begin(), read.values.end()}};
            if (is_integer(graph[reads[i]].type)) {
                std::ranges::transform(read.values, std::back_inserter(tensor.wholes),
                                       [](double value) { return truncated_to(value, DataType::i64); });
            }
        }
        return operands;
    }

    ExactTensor computed(Attention problem) const {
        const Operands operands = operands_in_f32(node.reads());
        problem.chain = network::chain_of(graph, node.as<op::Kernel>()->input_steps, node.shape);
        const Estimator estimate = estimator(problem, operands, 0);
        return tabulated(
            shape, [&](const Index &index) { return input(1).values.empty() ? 0 : estimate(index).value; });
    }

    ExactTensor after_steps(const network::Steps &steps, const ExactTensor &start, const Shape &whole) const {
        std::vector<double> running(steps.size() + 1);
        return tabulated(whole, [&](const Index &index) {
            running[0] = element(start, index);
            for (size_t i = 0; i < steps.size(); ++i) {
                std::array<double, 3> arguments = {};
                std::ranges::transform(steps[i].arguments, arguments.begin(),
                                       [&](const StepArgument &argument) {
                                           return argument.kind == StepArgument::number ? argument.constant
                                                  : argument.kind == StepArgument::value
                                                      ? running[argument.index]
                                                      : element(values[argument.index], index);
                                       });
                running[i + 1] = value_of_step(steps[i], arguments);
            }
            return running.back();
        });
    }

    ExactTensor convolved(const Convolution &problem, const network::Steps &input_steps) const {
        const Fusion &fusion = problem.fusion;
        const ExactTensor stepped = after_steps(input_steps, input(), input().shape);
        Shape upsampled = stepped.shape;
        for (size_t axis = 2; axis < upsampled.size(); ++axis) {
            upsampled[axis] *= fusion.upsampling_along(axis - 2);
        }
        Index from(upsampled.size());
        const ExactTensor source = tabulated(upsampled, [&](const Index &index) {
            for (size_t axis = 0; axis < index.size(); ++axis) {
                from[axis] = index[axis] / (axis < 2 ? 1 : fusion.upsampling_along(axis - 2));
            }
            return element(stepped, from);
        });
        ExactTensor result =
            problem.is_quantised()
                ? integer_sums(problem, source)
                : convolve_exactly(problem, source, input(1), node.inputs.size() > 2 ? &input(2) : nullptr);
        for (double &value : result.values) {
            value = activated(problem, value);
        }
        result = after_steps(node.steps, result, shape);
        if (fusion.moments) {
            second_results[id] = exact_moments(*fusion.moments, result);
        }
        return result;
    }

    // The zero points that are tensors come last among the inputs: the weights', and then the source's.
    ExactTensor integer_sums(const Convolution &problem, ExactTensor source) const {
        const auto &[type, source_zero, weight_zero, range] = problem.quantisation;
        const bool has_bias = problem.bias != Bias::none;
        for (double &value : source.values) {
            value -= source_zero ? static_cast<double>(*source_zero) : values[node.inputs.back()].values[0];
        }
        const Shape &extents = input(1).shape;
        const ExactTensor weight = tabulated(extents, [&](const Index &index) {
            const int64_t channel = problem.kind == Convolution::transpose
                                        ? index[0] / (extents[0] / problem.groups) * extents[1] + index[1]
                                        : index[0];
            return element(input(1), index) - (weight_zero ? static_cast<double>(*weight_zero)
                                                           : input(has_bias ? 3 : 2).values[channel]);
        });
        ExactTensor sums = convolve_exactly(problem, source, weight, has_bias ? &input(2) : nullptr);
        for (double &sum : sums.values) {
            sum = static_cast<double>(wrapped_to(static_cast<int64_t>(sum), DataType::i32));
        }
        return sums;
    }

    ExactTensor padded(const Pad &problem) const {
        return tabulated(shape, [&](const Index &index) -> double {
            const int64_t source = copied_from(problem, index);
            return source < 0 ? problem.value : input().values[source];
        });
    }

    ExactTensor pad_gradient(const Pad &problem) const {
        ExactTensor sums = {shape, std::vector<double>(element_count(shape))};
        Index index(shape.size());
        for (const double gradient : input().values) {
            if (const int64_t source = copied_from(problem, index); source >= 0) {
                sums.values[source] += gradient;
            }
            advance(index, input().shape);
        }
        return sums;
    }

    ExactTensor operator()(const op::Norm &norm) const {
        ExactTensor x = input();
        if (x.values.empty()) {
            return x;
        }
        Shape reduced = shape;
        for (const int64_t axis : norm.axes) {
            reduced[axis] = 1;
        }
        if (norm.kind == op::Norm::group) {
            reduced = {shape[0] * network::value_at(norm.groups, unknowns), 1};
            x.shape = {reduced[0], element_count(shape) / reduced[0]};
        }
        std::vector<std::vector<double *>> sets(element_count(reduced));
        Index index(x.shape.size());
        for (double &value : x.values) {
            sets[flat_index(reduced, index)].push_back(&value);
            advance(index, x.shape);
        }
        for (const std::vector<double *> &set : sets) {
            normalise(set, norm);
        }
        return {shape, x.values};
    }

    static void normalise(const std::vector<double *> &set, const op::Norm &norm) {
        const auto sum = [&](const auto &term) {
            return std::accumulate(set.begin(), set.end(), 0.0,
                                   [&](double so_far, const double *x) { return so_far + term(*x); });
        };
        const auto count = static_cast<double>(set.size());
        if (norm.kind == op::Norm::softmax || norm.kind == op::Norm::log_softmax) {
            const double most = *std::ranges::max(set, {}, [](const double *x) { return *x; });
            const double total = sum([&](double x) { return std::exp(x - most); });
            for (double *x : set) {
                *x = norm.kind == op::Norm::softmax ? std::exp(*x - most) / total
                                                    : *x - most - std::log(total);
            }
            return;
        }
        const double mean = norm.kind == op::Norm::rms ? 0 : sum([](double x) { return x; }) / count;
        const double deviation =
            std::sqrt(sum([&](double x) { return (x - mean) * (x - mean); }) / count + norm.epsilon);
        for (double *x : set) {
            *x = (*x - mean) / deviation;
        }
    }

    // The kernels' own reference serves for the other ops. It takes its operands in f32, which costs one
    // rounding.
    template <typename Kind>
    ExactTensor computed(const Kind &problem) const {
        const Operands operands = operands_in_f32(node.inputs);
        const auto result = [&](int output) {
            const Estimator estimate = estimator(problem, operands, output);
            const Shape second = shapes_of(problem).second_result;
            return tabulated(output == 1 && !second.empty() ? second : shape, [&](const Index &index) {
                const auto [value, error, whole] = estimate(index);
                return whole                                            ? static_cast<double>(*whole)
                       : node.is_resampling() || is_floating(node.type) ? value
                                                                        : stored_value(value, node.type);
            });
        };
        if (problem.operands().back().role == Role::second_result) {
            second_results[id] = result(1);
        }
        return after_steps(node.steps, result(0), shape);
    }
};

}  // namespace

std::vector<ExactTensor> run_exactly(const network::Graph &graph, const Shape &fields,
                                     const std::vector<network::Array> &inputs, double noise) {
    Shape sizes = graph.unknowns.with_found(fields);
    Dice dice(1);
    const std::function<double(double)> disturbed = [&](double value) {
        return value * (1 + noise * (2 * dice.fraction() - 1));
    };
    std::vector<ExactTensor> values(graph.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
        values[graph.inputs[i].id] = exact(inputs[i]);
    }
    std::map<Id, ExactTensor> second_results;
    std::vector<std::set<Id>> readers = graph.readers();
    for (Id id = 0; id < graph.size(); ++id) {
        throw_if_interrupted();
        const network::Node &node = graph[id];
        if (node.is<op::Input>()) {
            continue;
        }
        const Shape shape = network::value_at(node.shape, sizes);
        values[id] = std::visit(Evaluation{graph, node, values, sizes, shape, second_results, id, disturbed},
                                node.operation);
        if (noise > 0 && is_floating(node.type) &&
            (node.problem<Convolution>() != nullptr || node.problem<Attention>() != nullptr ||
             node.is<op::Matmul>())) {
            std::ranges::transform(values[id].values, values[id].values.begin(), disturbed);
        }
        for (const Id read : node.reads()) {
            if (readers[read].erase(id) > 0 && readers[read].empty()) {
                values[read] = {};
            }
        }
    }
    std::vector<ExactTensor> outputs;
    outputs.reserve(graph.outputs.size());
    for (const network::Port &output : graph.outputs) {
        outputs.push_back(values[output.id]);
    }
    return outputs;
}

}  // namespace tilewright
