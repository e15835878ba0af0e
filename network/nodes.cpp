#include "network/nodes.h"

#include "problem/steps_text.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"

namespace tilewright::network {
namespace {

// How many operations its formula has, up to a number that is enough to tell the simpler of two.
int length_of(Size size, int depth = 6) {
    if (size.is_known() || depth == 0) {
        return 0;
    }
    const auto &operands = size.formula()->operands;
    return 1 + length_of(operands[0], depth - 1) + length_of(operands[1], depth - 1);
}

}  // namespace

Sizes at_rank(Sizes shape, int64_t rank) {
    shape.insert(shape.begin(), std::max<int64_t>(rank - std::ssize(shape), 0), Size(1));
    return shape;
}

Shape natural_order(int64_t rank) {
    Shape order(rank);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

Shape inverse_order(const Shape &order) {
    Shape inverse = natural_order(std::ssize(order));
    std::ranges::sort(inverse, {}, [&](int64_t axis) { return order[axis]; });
    return inverse;
}

Id Builder::add(Operation operation, std::vector<Id> inputs, Sizes shape, DataType type) {
    if (shape.size() > most_streaming_axes) {
        refuse("a tensor has at most {} axes", most_streaming_axes);
    }
    for (Size &extent : shape) {
        extent = canonical(extent);
        require(below(may_be_zero(extent) ? -1 : 0, extent), "every extent must be positive");
        if (graph_.unknowns.typical(extent) == 0) {
            refuse("it is empty at the typical sizes; give those that are found other typical values");
        }
        require(at_most(extent, max_axis_extent), "an axis has at most 2^30 elements", "TW_TOO_LARGE");
    }
    Node node = {name_, std::move(operation), std::move(inputs), std::move(shape), type};
    node.may_be_scores = node.is<op::Matmul, op::Expand>() ||
                         (node.is<op::Elementwise, op::Cast, op::Norm, op::Reshape, op::Transpose>() &&
                          graph_[node.inputs[0]].may_be_scores);
    if (!node.may_be_scores) {
        limit_elements(node.shape);
    }
    return graph_.add(std::move(node));
}

void Builder::limit_elements(const Sizes &shape) {
    constexpr int64_t most_elements_in_bands = int64_t{1} << 40;
    const Size is_flat = at_most(product_of(shape), max_flat_elements);
    if (graph_.unknowns.typical(product_of(shape)) > most_elements_in_bands ||
        !graph_.unknowns.require_flat(is_flat)) {
        refuse("a tensor has fewer than 2^31 elements, or in bands at most 2^40{}",
               graph_.unknowns.at_typical_sizes(is_flat));
    }
}

void Builder::require(Size truth, std::string_view rule, std::string_view status) {
    if (!graph_.unknowns.require(truth, status)) {
        refuse("{}{}", rule, graph_.unknowns.at_typical_sizes(truth));
    }
}

// Once a rule says that two extents are equal, the simpler one stands for both throughout the graph.
Size Builder::agreed(Size a, Size b, std::string_view rule) {
    if (a.is_same_as(b)) {
        return a;
    }
    require(equal(a, b), rule);
    const auto difficulty = [&](Size size) {
        return std::pair(graph_.unknowns.stage(size), length_of(size));
    };
    const auto [simpler, other] = difficulty(b) < difficulty(a) ? std::pair(b, a) : std::pair(a, b);
    graph_.replace_extent(other, simpler);
    return simpler;
}

Sizes Builder::broadcast(Sizes a, Sizes b) {
    const std::string rule = fmt::format("the shapes {} and {} must broadcast", graph_.unknowns.shape_text(a),
                                         graph_.unknowns.shape_text(b));
    a = at_rank(a, std::ssize(b));
    b = at_rank(b, std::ssize(a));
    for (size_t axis = 0; axis < a.size(); ++axis) {
        a[axis] = a[axis].is(1) ? b[axis] : b[axis].is(1) ? a[axis] : agreed(a[axis], b[axis], rule);
    }
    return a;
}

void Builder::check_axes(Id x, const Shape &axes) const {
    for (const int64_t axis : axes) {
        if (axis < 0 || axis >= graph_[x].rank() || std::ranges::count(axes, axis) > 1) {
            refuse("a tensor of {} has no axis {}, or it is named twice", shape_text(x), axis);
        }
    }
}

void Builder::check_floating(Id x) const {
    if (!is_floating(graph_[x].type)) {
        refuse("{} is {}, not f32, f16 or bf16", graph_[x].name, word_for(graph_[x].type, dtype_words));
    }
}

Id Builder::input(const Sizes &shape, DataType type) {
    return add(op::Input{}, {}, shape, type);
}

Id Builder::seed() {
    return add(op::Seed{}, {}, {1}, DataType::i64);
}

void Builder::find(Id count, Size typical, std::optional<Size> most) {
    if (!is_integer(graph_[count].type) || !product_of(graph_[count].shape).is(1)) {
        refuse("a size is found in one integer, and {} is {} {}", graph_[count].name, shape_text(count),
               word_for(graph_[count].type, dtype_words));
    }
    const op::Finding finding = {graph_.unknowns.declare_found(name_, typical, most)};
    graph_.findings.push_back({name_, add(finding, {count}, graph_[count].shape, DataType::i64)});
}

Id Builder::constant(const Array &array) {
    return add(op::Constant{array}, {}, sizes_of(array.shape()), array.type());
}

Id Builder::number(float value) {
    return add(op::Constant{{{}, std::array{value}}, true}, {}, {}, DataType::f32);
}

Id Builder::whole_number(int64_t value) {
    const Array array({}, DataType::i64, std::string(reinterpret_cast<const char *>(&value), sizeof value));
    return add(op::Constant{array, true}, {}, {}, DataType::i64);
}

Id Builder::reshape(Id x, const Sizes &shape) {
    const Node &from = graph_[x];
    if (same(from.shape, shape)) {
        return x;
    }
    require(equal(canonical(product_of(from.shape)), canonical(product_of(shape))),
            fmt::format("{} and {} must have as many elements", shape_text(x),
                        graph_.unknowns.shape_text(shape)));
    if (from.is<op::Reshape>()) {
        return reshape(from.inputs[0], shape);
    }
    if (from.is<op::Constant>() && std::ranges::all_of(shape, &Size::is_known)) {
        return constant(graph_.constant(x)->reshaped({shape.begin(), shape.end()}));
    }
    return add(op::Reshape{}, {x}, shape, from.type);
}

Id Builder::transpose(Id x, const Shape &order) {
    const Node &from = graph_[x];
    check_axes(x, order);
    if (std::ssize(order) != from.rank()) {
        refuse("the order must name each of the {} axes", from.rank());
    }
    if (std::ranges::is_sorted(order)) {
        return x;
    }
    if (from.is<op::Constant>()) {
        return constant(graph_.constant(x)->transposed(order));
    }
    if (const auto *earlier = from.as<op::Transpose>()) {
        Shape both(order.size());
        std::ranges::transform(order, both.begin(), [&](int64_t axis) { return earlier->order[axis]; });
        return transpose(from.inputs[0], both);
    }
    Sizes shape(order.size());
    std::ranges::transform(order, shape.begin(), [&](int64_t axis) { return from.shape[axis]; });
    return add(op::Transpose{order}, {x}, shape, from.type);
}

Id Builder::rearrange_as(Id x, const Node &view) {
    const auto *transposing = view.as<op::Transpose>();
    return transposing != nullptr ? transpose(x, transposing->order) : reshape(x, view.shape);
}

Id Builder::expand(Id x, const Sizes &shape) {
    const Sizes result = broadcast(graph_[x].shape, shape);
    return same(result, graph_[x].shape) ? x : add(op::Expand{}, {x}, result, graph_[x].type);
}

Id Builder::slice(Id x, int64_t axis, Size start, Size count, int64_t step) {
    check_axes(x, {axis});
    const auto is_modest = [](Size size) {
        return at_most(-max_axis_extent, size) * at_most(size, max_axis_extent);
    };
    require(is_modest(start) * is_modest(count) * is_modest(step) * (step != 0 ? 1 : 0),
            "a slice's numbers must be within 2^30, and its step not zero");
    Sizes shape = graph_[x].shape;
    for (const Size end : {start, canonical(start + (count - 1) * step)}) {
        const Size is_within = at_most(0, end) * below(0, canonical(shape[axis] - end));
        require(may_be_zero(count) ? greater(is_within, equal(count, 0)) : is_within,
                fmt::format("the slice must lie within {}", shape_text(x)));
    }
    shape[axis] = count;
    return add(op::Slice{axis, start, step}, {x}, shape, graph_[x].type);
}

Id Builder::concat(const std::vector<Id> &parts, int64_t axis) {
    check_axes(parts.front(), {axis});
    Sizes shape = graph_[parts.front()].shape;
    shape[axis] = 0;
    for (const Id part : parts) {
        const std::string rule = fmt::format("{} and {} must have one type, and differ only along axis {}",
                                             shape_text(parts.front()), shape_text(part), axis);
        const Node &node = graph_[part];
        require(node.shape.size() == shape.size() && node.type == graph_[parts.front()].type ? 1 : 0, rule);
        for (int64_t i = 0; i < node.rank(); ++i) {
            shape[i] =
                i == axis ? canonical(shape[i] + node.shape[i]) : agreed(shape[i], node.shape[i], rule);
        }
    }
    return add(op::Concat{axis}, parts, shape, graph_[parts.front()].type);
}

// A step is exact if its tensors hold integers of one type, and each of its numbers is one of those.
DataType Builder::step_type(std::span<const Id> arguments) const {
    const auto is_number = [&](Id id) {
        return graph_[id].is<op::Constant>() && graph_[id].as<op::Constant>()->is_number;
    };
    const auto tensor = std::ranges::find_if_not(arguments, is_number);
    const DataType type = tensor == arguments.end() ? DataType::f32 : graph_[*tensor].type;
    const auto has_type = [&](Id id) {
        return graph_[id].type == type || (is_number(id) && is_value_of(graph_.constant(id)->at(0), type));
    };
    return is_integer(type) && std::ranges::all_of(arguments, has_type) ? type : DataType::f32;
}

// A number stands in the step itself, and so does a lone integer, which no training changes. The chain starts
// from the first argument that has the result's shape and is not a constant, if there is one.
Id Builder::apply(StepFunction function, const std::vector<Id> &arguments) {
    Sizes shape;
    for (const Id argument : arguments) {
        shape = broadcast(shape, graph_[argument].shape);
    }
    const auto is_constant = [&](Id id) { return graph_[id].is<op::Constant>(); };
    const Id start = *std::ranges::min_element(
        arguments, {}, [&](Id id) { return std::pair(is_constant(id), !same(graph_[id].shape, shape)); });
    const auto data = std::span(arguments).subspan(function == StepFunction::where ? 1 : 0);
    const Id typed = *std::ranges::min_element(data, {}, is_constant);

    ChainStep step = {function, {}, step_type(data)};
    const StepTraits::Takes takes = traits_of(function).takes;
    step.type = takes == StepTraits::reals ? DataType::f32 : step.type;
    if (takes == StepTraits::integers && !is_integer(step.type)) {
        refuse("{} takes integers", traits_of(function).word);
    }
    for (const Id id : arguments) {
        const auto *given = graph_[id].as<op::Constant>();
        const double number = graph_.lone_value(id).value_or(0);
        // A double may have rounded the largest integers.
        const bool is_fixed = given != nullptr && given->array.elements() == 1 &&
                              (given->is_number || !is_floating(given->array.type())) &&
                              (!is_integer(step.type) ||
                               (is_value_of(number, step.type) && std::abs(number) < largest_step_integer));
        step.arguments.push_back(
            id == start ? StepArgument{StepArgument::value, 0}
            : is_fixed  ? StepArgument{StepArgument::number, 0,
                                       is_integer(step.type) ? number : static_cast<float>(number)}
                        : StepArgument{StepArgument::operand, id});
    }
    const bool selects = function == StepFunction::where || function == StepFunction::min ||
                         function == StepFunction::max || function == StepFunction::clamp;
    if (!gives_truth(function) && !selects && !is_integer(step.type)) {
        check_floating(typed);
    }
    const Id id = add(op::Elementwise{}, {start}, shape,
                      gives_truth(function)   ? DataType::boolean
                      : is_integer(step.type) ? step.type
                                              : graph_[typed].type);
    graph_[id].steps = {step};
    return id;
}

// Steps compute in f32, so a cast to it is a chain with no step.
Id Builder::cast(Id x, DataType type) {
    if (type == graph_[x].type) {
        return x;
    }
    return add(type == DataType::f32 ? Operation(op::Elementwise{}) : op::Cast{}, {x}, graph_[x].shape, type);
}

std::vector<Id> Builder::quantiser_inputs(Id x, Id scale, Id zero_point, DataType byte_type) {
    if (!is_byte_integer(byte_type)) {
        refuse("a quantised tensor is u8 or i8, not {}", word_for(byte_type, dtype_words));
    }
    const auto *given = graph_[zero_point].as<op::Constant>();
    if (given != nullptr && given->is_number ? !is_value_of(given->array.at(0), byte_type)
                                             : graph_[zero_point].type != byte_type) {
        refuse("the zero point must be {}", word_for(byte_type, dtype_words));
    }
    check_floating(scale);
    std::vector<Id> inputs = {x, scale, zero_point};
    for (Id &input : std::span(inputs).subspan(1)) {
        const std::string rule = fmt::format("{} must broadcast to {}", shape_text(input), shape_text(x));
        const Sizes own = at_rank(graph_[input].shape, graph_[x].rank());
        require(std::ssize(own) == graph_[x].rank() ? 1 : 0, rule);
        for (size_t axis = 0; axis < own.size(); ++axis) {
            agreed(own[axis].is(1) ? graph_[x].shape[axis] : own[axis], graph_[x].shape[axis], rule);
        }
        input = product_of(own).is(1) ? reshape(input, {}) : input;
    }
    return inputs;
}

Id Builder::quantise(Id x, Id scale, Id zero_point, DataType type) {
    check_floating(x);
    const std::vector<Id> inputs = quantiser_inputs(x, scale, zero_point, type);
    return add(op::Quantise{}, inputs, graph_[x].shape, type);
}

Id Builder::dequantise(Id x, Id scale, Id zero_point) {
    const std::vector<Id> inputs = quantiser_inputs(x, scale, zero_point, graph_[x].type);
    return add(op::Dequantise{}, inputs, graph_[x].shape, DataType::f32);
}

Id Builder::norm(Id x, op::Norm norm) {
    check_floating(x);
    check_axes(x, norm.kind == op::Norm::group ? Shape{1} : norm.axes);
    if (norm.kind == op::Norm::group) {
        require(below(0, norm.groups), "groups must be positive");
        require(equal(graph_[x].shape[1] % norm.groups, 0), "the groups must divide the channels",
                "TW_BAD_CHANNELS");
    }
    return add(std::move(norm), {x}, graph_[x].shape, graph_[x].type);
}

// The last axis serves as the channels, and the rows as the positions.
Id Builder::linear(const std::vector<Id> &inputs) {
    Sizes shape = graph_[inputs[0]].shape;
    const Sizes weight = graph_[inputs[1]].shape;
    if (shape.empty() || weight.size() != 2) {
        refuse("the input needs an axis, and the weight two");
    }
    const Sizes rows = shape.size() <= 5
                           ? at_rank(shape, 3)
                           : Sizes{1, product_of({shape.begin(), shape.end() - 1}), shape.back()};
    Shape order = natural_order(std::ssize(rows));
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
    Sizes window = weight;
    window.resize(rows.size(), 1);

    std::vector<Id> operands = inputs;
    operands[0] = transpose(reshape(inputs[0], rows), order);
    operands[1] = reshape(inputs[1], window);
    shape.back() = weight[0];
    return reshape(transpose(pointwise(operands, 1), inverse_order(order)), shape);
}

Id Builder::matmul(Id left, Id right) {
    const Sizes a = graph_[left].shape;
    const Sizes b = graph_[right].shape;
    if (a.size() < 2 || b.size() < 2) {
        refuse("both factors need at least two axes");
    }
    check_floating(left);
    check_floating(right);
    agreed(a.back(), b[b.size() - 2], "the factors' inner extents must be equal");
    Sizes shape = broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
    shape.insert(shape.end(), {graph_[left].shape[a.size() - 2], graph_[right].shape.back()});
    return add(op::Matmul{}, {left, right}, shape, graph_[right].type);
}

// Each left matrix is the weight of one group, whose source is the right matrix as it lies.
Id Builder::matmul_as_convolution(Id left, Id right) {
    const Sizes a = graph_[left].shape;
    const Sizes b = graph_[right].shape;
    const Size rows = a[a.size() - 2];
    const Size columns = b.back();
    const Size depth = agreed(a.back(), b[b.size() - 2], "the factors' inner extents must be equal");
    const Sizes batch = broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
    const Size groups = product_of(batch);
    const auto matrices = [&](Size height, Size width) {
        Sizes shape = batch;
        shape.insert(shape.end(), {height, width});
        return shape;
    };
    const Id source = reshape(expand(right, matrices(depth, columns)), {1, groups * depth, columns});
    const Id weight = reshape(expand(left, matrices(rows, depth)), {groups * rows, depth, 1});
    const Id product = pointwise({source, weight}, groups);
    std::get<op::Kernel>(graph_[product].operation).problem->layout = Layout::channels_first;
    return reshape(product, matrices(rows, columns));
}

}  // namespace tilewright::network
