// Adds nodes to a graph. Each function works out its node's shape, and refuses inputs that do not fit.
#pragma once

#include "network/graph.h"

namespace tilewright::network {

class Builder {
public:
    // The nodes all get this name, which is that of the tensor that they serve to compute.
    Builder(Graph &graph, std::string name) : graph_(graph), name_(std::move(name)) {}

    Id input(const Sizes &shape, DataType type);
    Id seed();
    void find(Id count, Size typical, std::optional<Size> most);  // The size takes the builder's name.
    Id constant(const Array &array);
    Id number(float value);
    Id whole_number(int64_t value);

    // A view of a view becomes one view, or none, where it can.
    Id reshape(Id x, const Sizes &shape);
    Id transpose(Id x, const Shape &order);
    Id rearrange_as(Id x, const Node &view);  // It does to `x` what that reshape or transpose does.
    Id expand(Id x, const Sizes &shape);
    Id slice(Id x, int64_t axis, Size start, Size count, int64_t step = 1);

    Id concat(const std::vector<Id> &parts, int64_t axis);
    Id apply(StepFunction function, const std::vector<Id> &arguments);
    Id cast(Id x, DataType type);
    Id quantise(Id x, Id scale, Id zero_point, DataType type);
    Id dequantise(Id x, Id scale, Id zero_point);
    Id norm(Id x, op::Norm norm);

    // These give a tensor for each of the problem's results. The arguments are those of its call, with the
    // weight and the bias in the place of the packed weights.
    std::vector<Id> kernel(SizedProblem sized, const std::vector<Id> &arguments);
    std::vector<Id> reduce(Id x, Reduce::Kind kind, Shape axes, float epsilon = 0);
    Id second_result(Id kernel);

    Id gather(Id x, Id indices, int64_t axis);

    // The problem takes its shapes and its type from the queries, keys and values.
    Id attention(const Attention &problem, const std::vector<Id> &inputs, const Steps &score_steps);

    Id matmul(Id left, Id right);

    // Both of these become convolutions with a window of one.
    Id linear(const std::vector<Id> &inputs);
    Id matmul_as_convolution(Id left, Id right);

    void limit_elements(const Sizes &shape);

private:
    template <typename Kind>
    Kind &start_problem(SizedProblem &sized, Id x) const;
    void check_problem(const SizedProblem &sized);
    Id as_operand(Id x, const Operand &operand, const Sizes &shape, bool is_full);
    Id mapped(SizedProblem sized, Steps steps, const std::vector<Id> &inputs, const TensorType &result);
    DataType step_type(std::span<const Id> arguments) const;
    Id attention_line(SizedProblem sized, const std::vector<Id> &arguments);
    Id with_score_steps(Id attention, const Steps &steps);
    std::vector<Id> quantiser_inputs(Id x, Id scale, Id zero_point, DataType byte_type);
    Id pointwise(const std::vector<Id> &inputs, Size groups);

    Id add(Operation operation, std::vector<Id> inputs, Sizes shape, DataType type);
    void require(Size truth, std::string_view rule, std::string_view status = "TW_BAD_SIZE");
    Size agreed(Size a, Size b, std::string_view rule);
    Sizes broadcast(Sizes a, Sizes b);
    bool may_be_zero(Size extent) const { return graph_.unknowns.stage(extent) > 0; }
    void check_axes(Id x, const Shape &axes) const;
    void check_floating(Id x) const;
    std::string shape_text(Id x) const { return graph_.unknowns.shape_text(graph_[x].shape); }

    Graph &graph_;
    std::string name_;
};

// The shape with axes of 1 in front, to make up that rank.
Sizes at_rank(Sizes shape, int64_t rank);

// 0, 1, 2 and so on; and the order that undoes another.
Shape natural_order(int64_t rank);
Shape inverse_order(const Shape &order);

}  // namespace tilewright::network
