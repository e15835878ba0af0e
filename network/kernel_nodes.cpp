// The builder's nodes that hold a problem. What each reads and writes follows from the problem's operands.
#include <cmath>

#include "network/nodes.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright::network {
namespace {

// Those of the call that are read, with the weight and the bias in the place of the packed weights.
std::vector<Operand> read_operands(const Problem &problem) {
    std::vector<Operand> operands = unpacked_operands(problem);
    std::erase_if(operands,
                  [](const Operand &operand) { return operand.is_written() || operand.is_absent(); });
    return operands;
}

// The operands of all its steps, in the order of the call.
std::vector<StepOperand> step_operands_of(const Problem &problem) {
    if (const auto *convolution = problem.as<Convolution>()) {
        std::vector<StepOperand> operands = convolution->fusion.input_chain.operands;
        std::ranges::copy(convolution->fusion.chain.operands, std::back_inserter(operands));
        return operands;
    }
    return problem.as<Elementwise>() != nullptr ? problem.get<Elementwise>().chain.operands
                                                : std::vector<StepOperand>{};
}

// Empties the chain, and gives its steps, which read the next of `operands`.
Steps take_steps(Chain &chain, std::span<const Id> &operands) {
    Steps steps = std::move(chain.steps);
    change_operands(steps, [&](int index) { return operands[index]; });
    operands = operands.subspan(chain.operands.size());
    chain = {};
    return steps;
}

// Whether the map gives only values that the source's type surely holds. A crop also gives its own number.
bool gives_values_of(DataType type, const AxisMap &map) {
    const float outside = map.rounded ? map.rounded->outside : 0;
    const float most = type == DataType::boolean ? 1.0F : type == DataType::i8 ? 127.0F : 255.0F;
    return map.kind != MapKind::linear && outside == std::clamp(std::floor(outside), 0.0F, most);
}

}  // namespace

template <typename Kind>
Kind &Builder::start_problem(SizedProblem &sized, Id x) const {
    auto &op = sized.problem.emplace<Kind>();
    op.dtype = graph_[x].type;
    sized.set(op.input, graph_[x].shape, graph_.unknowns);
    return op;
}

void Builder::check_problem(const SizedProblem &sized) {
    const Problem &problem = sized.problem;
    if (std::ranges::count(step_operands_of(problem), StepOperand::strided, &StepOperand::kind) > 0) {
        refuse("a network's operands have no strides; a full one may be any tensor that broadcasts");
    }
    validate_layer(problem);
    const Emptiness empty = sized.emptiness(graph_.unknowns);
    const std::vector<ShapeRule> rules = shape_rules(problem);
    const size_t own_rules = problem->rules().size();  // The others limit its tensors' elements.
    for (size_t i = 0; i < rules.size(); ++i) {
        const Size rule = sized.in_network(rules[i].holds);
        const bool is_found = graph_.unknowns.stage(rule) > 0;
        if (i < own_rules || is_found || !graph_.unknowns.require_flat(rule)) {
            require(is_found ? greater(rule, empty.of_any) : rule, "its sizes do not fit", rules[i].status);
        }
    }
    if (!problem->result_of_nothing()) {
        require(at_most(empty.of_any, empty.of_result), "it has no result for an empty tensor");
    }
    if (const auto *convolution = problem.as<Convolution>()) {
        // The kernel takes this extent of the weight on trust, and works it out from the input's channels.
        const Size channels = convolution->kind == Convolution::transpose
                                  ? sized.get(convolution->weight[0])
                                  : sized.get(convolution->weight[1]) * sized.get(convolution->groups);
        if (const Size given = sized.get(convolution->input[1]); !same(channels, given)) {
            require(equal(canonical(channels), given), "the weight must have the input's channels",
                    "TW_BAD_CHANNELS");
        }
    }
}

// A step's operand need not have the axes along which it does not vary, and a full one is broadcast.
Id Builder::as_operand(Id x, const Operand &operand, const Sizes &shape, bool is_full) {
    const Sizes given = graph_[x].shape;
    const std::string rule =
        operand.role == Role::bias
            ? fmt::format("a bias of {} does not have one element for each output channel", shape_text(x))
            : fmt::format("{} is {}, but the problem's {} is {}", graph_[x].name, shape_text(x), operand.name,
                          graph_.unknowns.shape_text(shape));
    const auto agree = [&](const Sizes &a, const Sizes &b) {
        require(a.size() == b.size() ? 1 : 0, rule);
        for (size_t axis = 0; axis < a.size(); ++axis) {
            agreed(a[axis], b[axis], rule);
        }
    };
    if (operand.role != Role::step) {
        agree(given, shape);
        return x;
    }
    if (is_full) {
        x = expand(x, shape);
        agree(Sizes(graph_[x].shape), shape);
        return x;
    }
    const auto varying = [](Sizes extents) {
        std::erase_if(extents, [](Size extent) { return extent.is(1); });
        return extents;
    };
    agree(varying(given), varying(shape));
    return varying(shape).empty() && given.empty() ? x : reshape(x, shape);
}

std::vector<Id> Builder::kernel(SizedProblem sized, const std::vector<Id> &arguments) {
    Problem &problem = sized.problem;
    if (problem.as<Attention>() != nullptr) {
        return {attention_line(std::move(sized), arguments)};
    }
    check_problem(sized);
    const std::vector<Operand> wanted = read_operands(problem);
    if (arguments.size() != wanted.size()) {
        std::string names;
        for (const Operand &operand : wanted) {
            names += (names.empty() ? "" : ", ") + operand.name;
        }
        refuse("{} cannot take {}; with these keys it takes {}", problem->name(),
               counted(std::ssize(arguments), "argument"), names);
    }

    const std::vector<StepOperand> kinds = step_operands_of(problem);
    std::vector<Id> inputs;
    std::vector<Id> step_operands;
    for (size_t i = 0; i < wanted.size(); ++i) {
        const Operand &operand = wanted[i];
        const Node &given = graph_[arguments[i]];
        const bool is_step = operand.role == Role::step;
        // Lowering converts between the floating types. A step's operand that names no type may have any.
        const bool may_differ = (is_floating(operand.type) && is_floating(given.type) && !is_step) ||
                                (is_step && operand.type == problem->dtype);
        if (problem.as<Convolution>() != nullptr && is_floating(problem->dtype)) {
            check_floating(arguments[i]);
        }
        if (given.type != operand.type && !may_differ) {
            refuse("{} must be {}", given.name, word_for(operand.type, dtype_words));
        }
        const bool is_full = is_step && kinds[step_operands.size()].kind == StepOperand::full;
        const Id id = as_operand(arguments[i], operand, sized.shape_of(operand), is_full);
        (is_step ? step_operands : inputs).push_back(id);
    }

    // The passes add steps and a bias, so the node holds those, and its problem does not.
    const std::vector<TensorType> results = sized.results();
    std::span<const Id> operands = step_operands;
    if (auto *elementwise = problem.as<Elementwise>()) {
        Steps steps = take_steps(elementwise->chain, operands);
        return {mapped(std::move(sized), std::move(steps), inputs, results[0])};
    }
    Steps input_steps;
    Steps steps;
    if (auto *convolution = problem.as<Convolution>()) {
        convolution->layout = Layout::channels_last;
        if (!convolution->is_weight_gradient() && !convolution->is_quantised()) {
            convolution->bias = Bias::none;
        }
        input_steps = take_steps(convolution->fusion.input_chain, operands);
        steps = take_steps(convolution->fusion.chain, operands);
    }
    // As in `mapped`, a conversion that changes the steps' result is a cast of its own.
    const DataType type = !steps.empty() && is_integer(results[0].type) ? DataType::f32 : results[0].type;
    if (type != results[0].type) {
        problem.get<Convolution>().fusion.output_type = type;
    }
    const Id id = add(op::Kernel{std::move(sized), input_steps}, inputs, results[0].shape, type);
    graph_[id].steps = steps;
    return results.size() == 1 ? std::vector{cast(id, results[0].type)} : std::vector{id, second_result(id)};
}

// The steps' operands are not expanded, since the scores may have more elements than a tensor can.
Id Builder::attention_line(SizedProblem sized, const std::vector<Id> &arguments) {
    Chain &chain = sized.problem.get<Attention>().chain;
    const size_t count = Attention::first_step_operand + chain.operands.size();
    if (arguments.size() != count) {
        refuse("attention cannot take {}; it takes the queries, the keys, the values and {}",
               counted(std::ssize(arguments), "argument"), counted(std::ssize(chain.operands), "operand"));
    }
    if (std::ranges::count(chain.operands, StepOperand::full, &StepOperand::kind) <
        std::ssize(chain.operands)) {
        refuse("in a network each operand of attention is full, and may be any tensor that broadcasts");
    }
    const auto inputs = std::span(arguments).first(Attention::first_step_operand);
    std::span<const Id> operands = std::span(arguments).subspan(inputs.size());
    const Steps steps = take_steps(chain, operands);
    check_problem(sized);
    const std::vector<Operand> wanted = read_operands(sized.problem);
    for (size_t i = 0; i < inputs.size(); ++i) {
        check_floating(inputs[i]);
        as_operand(inputs[i], wanted[i], sized.shape_of(wanted[i]), false);
    }
    require(below(0, graph_[inputs[0]].shape.back()), "the queries need a channel");
    const TensorType result = sized.results().front();
    return with_score_steps(
        add(op::Kernel{std::move(sized)}, {inputs.begin(), inputs.end()}, result.shape, result.type), steps);
}

Id Builder::with_score_steps(Id attention, const Steps &steps) {
    Node &node = graph_[attention];
    Sizes scores = node.shape;
    scores.back() = graph_[node.inputs[Attention::key_operand]].shape.rbegin()[1];
    for (const Id operand : operands_of(steps)) {
        const std::string rule =
            fmt::format("{} is {}, which must broadcast to the scores' {}", graph_[operand].name,
                        shape_text(operand), graph_.unknowns.shape_text(scores));
        const Sizes shape = at_rank(graph_[operand].shape, node.rank());
        require(shape.size() == scores.size() ? 1 : 0, rule);
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            agreed(shape[axis].is(1) ? scores[axis] : shape[axis], scores[axis], rule);
        }
    }
    std::get<op::Kernel>(node.operation).input_steps = steps;
    return attention;
}

Id Builder::attention(const Attention &problem, const std::vector<Id> &inputs, const Steps &score_steps) {
    SizedProblem sized = {problem};
    auto &own = sized.problem.get<Attention>();
    own.dtype = graph_[inputs[Attention::value_operand]].type;
    own.input = own.key = own.value = Shape(graph_[inputs[0]].shape.size());
    sized.set(own.input, graph_[inputs[Attention::query_operand]].shape, graph_.unknowns);
    sized.set(own.key, graph_[inputs[Attention::key_operand]].shape, graph_.unknowns);
    sized.set(own.value, graph_[inputs[Attention::value_operand]].shape, graph_.unknowns);
    return with_score_steps(attention_line(sized, inputs), score_steps);
}

Id Builder::second_result(Id kernel) {
    const TensorType result = std::get<op::Kernel>(graph_[kernel].operation).results().at(1);
    return add(op::SecondResult{}, {kernel}, result.shape, result.type);
}

// Steps that are joined to these would see the values in f32, so a conversion that changes them is a cast of
// its own.
Id Builder::mapped(SizedProblem sized, Steps steps, const std::vector<Id> &inputs, const TensorType &result) {
    auto &elementwise = sized.problem.get<Elementwise>();
    const DataType source = elementwise.output_type = elementwise.dtype;
    const bool moves = steps.empty() && std::ranges::all_of(elementwise.map, [&](const AxisMap &map) {
                           return gives_values_of(source, map);
                       });
    const bool is_truth =
        result.type == DataType::boolean && !steps.empty() && gives_truth(steps.back().function);
    const bool is_whole =
        !steps.empty() && is_integer(steps.back().type) && !gives_truth(steps.back().function);
    const DataType type = moves                                                        ? source
                          : is_whole                                                   ? steps.back().type
                          : is_truth || (result.type == source && is_floating(source)) ? result.type
                                                                                       : DataType::f32;
    const bool is_chain = !steps.empty() && elementwise.map == std::vector<AxisMap>(elementwise.map.size());
    const Id id = add(is_chain ? Operation(op::Elementwise{}) : op::Kernel{std::move(sized)}, inputs,
                      result.shape, type);
    graph_[id].steps = std::move(steps);
    return cast(id, result.type);
}

std::vector<Id> Builder::reduce(Id x, Reduce::Kind kind, Shape axes, float epsilon) {
    check_axes(x, axes);
    std::ranges::sort(axes);
    SizedProblem sized;
    auto &reduction = start_problem<Reduce>(sized, x);
    reduction.kind = kind;
    reduction.axes = std::move(axes);
    reduction.epsilon = epsilon;
    reduction.output_type = reduction.default_output_type();
    return kernel(sized, {x});
}

Id Builder::gather(Id x, Id indices, int64_t axis) {
    check_axes(x, {axis});
    const Array *array = graph_.constant(indices);
    if (array == nullptr || array->type() != DataType::i32 || array->shape().size() != 1) {
        refuse("the indices must be a weight of type i32, with one axis");
    }
    const auto each = natural_order(array->elements());
    const auto [lowest, highest] = std::ranges::minmax(each, {}, [&](int64_t i) { return array->at(i); });
    require(below(static_cast<int64_t>(array->at(highest)), graph_[x].shape[axis]) *
                (array->at(lowest) >= 0 ? 1 : 0),
            "every index must lie within the axis");
    SizedProblem sized;
    auto &elementwise = start_problem<Elementwise>(sized, x);
    elementwise.output_type = graph_[x].type;
    elementwise.map.resize(graph_[x].shape.size());
    elementwise.map[axis] = {MapKind::gather, array->elements()};
    return kernel(sized, {x, indices}).front();
}

Id Builder::pointwise(const std::vector<Id> &inputs, Size groups) {
    const size_t axes = graph_[inputs[0]].shape.size() - 2;
    SizedProblem sized;
    auto &convolution = sized.problem.emplace<Convolution>();
    convolution.dtype = graph_[inputs[0]].type;
    convolution.input = convolution.weight = Shape(axes + 2);
    convolution.stride = convolution.dilation = Shape(axes, 1);
    convolution.output_padding.resize(axes);
    convolution.padding.resize(axes);
    convolution.bias = inputs.size() > 2 ? Bias::tensor_type : Bias::none;
    sized.set(convolution.input, graph_[inputs[0]].shape, graph_.unknowns);
    sized.set(convolution.weight, graph_[inputs[1]].shape, graph_.unknowns);
    sized.set(convolution.groups, groups, graph_.unknowns);
    return kernel(sized, inputs).front();
}

}  // namespace tilewright::network
