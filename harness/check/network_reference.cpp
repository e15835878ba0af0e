#include "harness/check/network_reference.h"

#include <cmath>
#include <numeric>

#include "harness/check/storage.h"
#include "harness/check/streaming_reference.h"
#include "problem/dynamic.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

namespace op = network::op;
using Index = std::vector<int64_t>;
using network::Id;

// NumPy's broadcasting: the index may have more axes than the tensor, and any position along an axis of 1.
int64_t flat_index(const Shape &shape, const Index &index) {
    int64_t flat = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
    }
    return flat;
}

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

// Works out one node from the values of those before it.
struct Evaluation {
    const network::Node &node;
    const std::vector<ExactTensor> &values;
    const Shape &unknowns;
    Shape shape;
    DataType input_type;

    const ExactTensor &input(size_t number = 0) const { return values[node.inputs[number]]; }

    ExactTensor operator()(const op::Input & /*input*/) const { throw std::logic_error("an input is given"); }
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

    ExactTensor operator()(const op::Cast & /*cast*/) const {
        return tabulated(shape, [&](const Index &index) {
            return cast_value(element(input(), index), input_type, node.type);
        });
    }

    // As a graph is read, a node has at most one step.
    ExactTensor operator()(const op::Elementwise & /*elementwise*/) const {
        return tabulated(shape, [&](const Index &index) {
            std::array<double, 3> arguments = {element(input(), index)};
            if (node.steps.empty()) {
                return arguments[0];
            }
            std::ranges::transform(
                node.steps[0].arguments, arguments.begin(), [&](const StepArgument &argument) {
                    return argument.kind == StepArgument::number
                               ? argument.constant
                               : element(
                                     argument.kind == StepArgument::value ? input() : values[argument.index],
                                     index);
                });
            return step_value(node.steps[0].function, arguments[0], arguments[1], arguments[2]);
        });
    }

    ExactTensor operator()(const op::Convolution &convolution) const {
        return convolve_exactly(settled(convolution), input(), input(1),
                                node.inputs.size() > 2 ? &input(2) : nullptr);
    }

    ExactTensor operator()(const op::Pad &pad) const {
        const Problem problem = settled(pad);
        return tabulated(shape, [&](Index index) -> double {
            for (size_t axis = 0; axis < index.size(); ++axis) {
                // Only a circular pad crops before it copies.
                const auto [begin, end] = problem.padding[axis];
                const bool crops_first = problem.mode == PadMode::circular;
                const int64_t first = crops_first ? std::max<int64_t>(-begin, 0) : 0;
                const int64_t kept =
                    problem.input[axis] - first + (crops_first ? std::min<int64_t>(end, 0) : 0);
                const int64_t source = padded_source(index[axis] - begin - first, kept, problem.mode);
                if (source < 0) {
                    return problem.value;
                }
                index[axis] = first + source;
            }
            return element(input(), index);
        });
    }

    ExactTensor operator()(const op::Pool &pool) const { return streamed(settled(pool)); }
    ExactTensor operator()(const op::Resample &resample) const { return streamed(settled(resample)); }

    ExactTensor operator()(const op::Reduction &reduction) const {
        Problem problem;
        problem.op = Op::reduce;
        problem.input = input().shape;
        problem.details = Reduce(reduction);
        return streamed(problem);
    }

    ExactTensor operator()(const op::Moments & /*moments*/) const {
        throw std::logic_error("only a pass makes moments");
    }

    ExactTensor operator()(const op::Norm &norm) const {
        ExactTensor x = input();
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

    Problem settled(const network::SizedProblem &sized) const {
        Problem problem = sized.at(unknowns);
        problem.dynamic.clear();
        return problem;
    }

    // The kernels' own reference serves for these. It takes its operands in f32, which costs one rounding.
    ExactTensor streamed(const Problem &problem) const {
        const auto narrowed = [](const ExactTensor &tensor) {
            return Tensor{tensor.shape, {tensor.values.begin(), tensor.values.end()}};
        };
        Operands operands = {narrowed(input()), {}, {}};
        if (node.inputs.size() > 1) {
            operands.others.push_back(narrowed(input(1)));
        }
        const StreamingReference reference(problem, operands, 0);
        return tabulated(shape, [&](const Index &index) { return reference.at(index).value; });
    }
};

}  // namespace

std::vector<ExactTensor> run_exactly(const network::Graph &graph, const Shape &sizes,
                                     const std::vector<network::Array> &inputs) {
    std::vector<ExactTensor> values(graph.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
        values[graph.inputs[i].id] = exact(inputs[i]);
    }
    std::vector<std::set<Id>> readers = graph.readers();
    for (Id id = 0; id < graph.size(); ++id) {
        const network::Node &node = graph[id];
        if (node.is<op::Input>()) {
            continue;
        }
        const Shape shape = network::value_at(node.shape, sizes);
        const DataType input_type = node.inputs.empty() ? node.type : graph[node.inputs[0]].type;
        values[id] = std::visit(Evaluation{node, values, sizes, shape, input_type}, node.operation);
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
