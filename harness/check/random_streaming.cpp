#include "harness/check/random_streaming.h"

#include <algorithm>
#include <numeric>

#include "harness/check/streaming_reference.h"

namespace tilewright {
namespace {

bool one_in(Dice &dice, int64_t count) {
    return dice.between(1, count) == 1;
}

DataType draw_type(Dice &dice) {
    return dice.up_to(one_in(dice, 6) ? DataType::i64 : one_in(dice, 2) ? DataType::bf16 : DataType::f32);
}

// A view of a larger tensor whose axes lie in any order. Some are sliced, stepped over or reversed, and in a
// view that is only read, some are broadcast.
Shape draw_strides(const Shape &shape, Dice &dice, bool may_repeat) {
    Shape order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    for (int64_t swaps = dice.between(0, 2); swaps > 0; --swaps) {
        const int64_t first = dice.between(0, std::ssize(order) - 1);
        std::swap(order[first], order[dice.between(0, std::ssize(order) - 1)]);
    }
    Shape strides(shape.size());
    int64_t span = 1;
    for (const int64_t axis : order) {
        if (!may_repeat || !one_in(dice, 5)) {
            span *= one_in(dice, 8) ? 2 : 1;
            strides[axis] = one_in(dice, 8) ? -span : span;
            span *= shape[axis] + (one_in(dice, 4) ? 3 : 0);
        }
    }
    return strides;
}

Chain draw_chain(const Shape &shape, Dice &dice) {
    Chain chain;
    for (int64_t count = dice.between(0, 3); std::ssize(chain.steps) < count;) {
        const int latest = static_cast<int>(chain.steps.size());
        int next_operand = static_cast<int>(chain.operands.size());
        ChainStep step = {dice.up_to(StepFunction::where), {{StepArgument::value, latest}}};
        while (std::ssize(step.arguments) < arity(step.function)) {
            StepArgument argument = {dice.up_to(StepArgument::operand)};
            if (argument.kind == StepArgument::number) {
                argument.constant = static_cast<float>(dice.between(-8, 8)) / 4;
            } else if (argument.kind == StepArgument::value) {
                argument.index = static_cast<int>(dice.between(0, latest));
            } else {
                const StepOperand::Kind kind = dice.up_to(StepOperand::strided);
                chain.operands.push_back(
                    {kind, draw_type(dice),
                     kind == StepOperand::strided ? draw_strides(shape, dice, true) : Shape{}});
            }
            step.arguments.insert(one_in(dice, 4) ? step.arguments.begin() : step.arguments.end(), argument);
        }
        // Operands are numbered in the order in which they are mentioned.
        for (StepArgument &argument : step.arguments) {
            argument.index = argument.kind == StepArgument::operand ? next_operand++ : argument.index;
        }
        chain.steps.push_back(step);
    }
    return chain;
}

void draw_elementwise(Problem &problem, Dice &dice, const DrawLimits &limits) {
    auto &elementwise = problem.details.emplace<Elementwise>();
    const bool has_map = one_in(dice, 3);
    for (const int64_t input : problem.input) {
        AxisMap &map = elementwise.map.emplace_back();
        map.kind = has_map ? dice.up_to(MapKind::linear) : MapKind::same;
        map.extent = map.kind == MapKind::same ? 0 : dice.size(limits.extent);
        if (map.kind >= MapKind::nearest) {
            map = {map.kind, map.extent, 2 * input, dice.between(-map.extent, input), 2 * map.extent};
        }
        if (map.kind >= MapKind::nearest && one_in(dice, 2)) {
            RoundedCoordinate rounded = {dice.up_to(RoundedCoordinate::tf_crop_and_resize)};
            if (map.kind == MapKind::nearest) {
                rounded.rounding = dice.up_to(RoundedCoordinate::round_prefer_ceil);
            }
            if (rounded.rule == RoundedCoordinate::tf_crop_and_resize) {
                rounded.start = static_cast<float>(dice.between(-3, 12)) / 10;
                rounded.end = static_cast<float>(dice.between(-3, 12)) / 10;
            }
            map = {map.kind, map.extent, dice.size(limits.extent), 0, input, rounded};
        }
    }
    elementwise.chain = draw_chain(streaming_result_shape(problem), dice);
}

void draw_reduce(Problem &problem, Dice &dice) {
    auto &reduce = problem.details.emplace<Reduce>();
    reduce.kind = dice.up_to(Reduce::softmax);
    const int64_t first = dice.between(0, std::ssize(problem.input) - 1);
    for (int64_t axis = 0; axis < std::ssize(problem.input); ++axis) {
        if (axis == first || (!reduce.finds_index() && one_in(dice, 2))) {
            reduce.axes.push_back(axis);
        }
    }
    reduce.epsilon = reduce.has_epsilon() && !one_in(dice, 4) ? 1e-5F : 0;
}

void draw_pool(Problem &problem, Dice &dice) {
    auto &pool = problem.details.emplace<Pool>();
    for (size_t axis = 2; axis < problem.input.size(); ++axis) {
        PoolAxis &window = pool.axes.emplace_back(PoolAxis{dice.size(5), dice.size(3), dice.mostly_one(3)});
        window.padding_begin = dice.between(0, window.kernel / 2);
        window.padding_end = dice.between(0, window.kernel - 1);
    }
    pool.ceil_mode = one_in(dice, 2);
    pool.count_include_pad = problem.op == Op::max_pool || one_in(dice, 2);
}

}  // namespace

void draw_streaming(Problem &problem, Dice &dice, const DrawLimits &limits) {
    const bool is_pool = problem.op >= Op::max_pool;
    for (int64_t axes = is_pool ? dice.between(3, 5) : dice.between(1, 6); axes > 0; --axes) {
        problem.input.push_back(dice.size(problem.op == Op::reduce ? 8 * limits.extent : 2 * limits.extent));
    }
    problem.dtype = draw_type(dice);
    if (is_pool) {
        draw_pool(problem, dice);
    } else if (problem.op == Op::reduce) {
        draw_reduce(problem, dice);
    } else {
        draw_elementwise(problem, dice, limits);
    }
    Placement &placement = problem.placement();
    const auto *reduce = std::get_if<Reduce>(&problem.details);
    placement.output_type = one_in(dice, 3)     ? draw_type(dice)
                            : reduce != nullptr ? reduce->default_output_type(problem.dtype)
                                                : problem.dtype;
    if (one_in(dice, 3)) {
        placement.input_strides = draw_strides(problem.input, dice, true);
    }
    if (one_in(dice, 3)) {
        placement.output_strides = draw_strides(streaming_result_shape(problem), dice, false);
    }
}

void draw_fusion(Problem &problem, Dice &dice) {
    Fusion &fusion = problem.fusion();
    fusion.chain = draw_chain(problem.input, dice);
    for (StepOperand &operand : fusion.chain.operands) {
        operand = {std::min(operand.kind, StepOperand::full), operand.type, {}};
    }
    const int64_t outputs = problem.op == Op::conv ? problem.weight[0] : problem.weight[1] * problem.groups;
    if (one_in(dice, 2)) {
        fusion.input_chain = draw_chain(problem.input, dice);
        for (StepOperand &operand : fusion.input_chain.operands) {
            operand = {std::min(operand.kind, StepOperand::image_channel), operand.type, {}};
        }
    }
    if (one_in(dice, 4)) {
        fusion.upsampling.resize(problem.spatial_rank());
        std::ranges::generate(fusion.upsampling, [&] { return dice.between(1, 3); });
        fusion.upsampling.back() = dice.between(2, 3);
    }
    if (one_in(dice, 3)) {
        fusion.moments = {std::gcd(outputs, dice.size(outputs)), one_in(dice, 2) ? 1e-5F : 0};
    }
    fusion.input_within = one_in(dice, 3) ? problem.input[1] + dice.size(40) : 0;
    fusion.output_within = one_in(dice, 3) ? outputs + dice.size(40) : 0;
    if (problem.dtype != DataType::f32 && one_in(dice, 4)) {
        fusion.output_type = DataType::f32;
    }
}

std::vector<std::function<void(Problem &)>> streaming_simplifications(const Problem &problem) {
    const auto if_static = [](auto change) {
        return [=](Problem &p) {
            if (!p.is_dynamic()) {
                change(p);
            }
        };
    };
    std::vector<std::function<void(Problem &)>> changes = {
        [](Problem &p) { p.dynamic.clear(); },
        [](Problem &p) { p.dtype = DataType::f32; },
        [](Problem &p) { p.placement().output_type = DataType::f32; },
        [](Problem &p) { p.layout = Layout::channels_first; },
        if_static([](Problem &p) { p.placement().input_strides.clear(); }),
        if_static([](Problem &p) { p.placement().output_strides.clear(); }),
    };
    for (size_t axis = 0; axis < problem.input.size(); ++axis) {
        changes.insert(changes.end(), {[=](Problem &p) { p.input[axis] = 1; },
                                       [=](Problem &p) { p.input[axis] -= p.input[axis] / 2; }});
        if (problem.op == Op::elementwise) {
            changes.emplace_back(
                if_static([=](Problem &p) { std::get<Elementwise>(p.details).map[axis] = {}; }));
        }
    }
    if (problem.op == Op::elementwise) {
        changes.emplace_back(
            if_static([](Problem &p) { drop_last_step(std::get<Elementwise>(p.details).chain); }));
    }
    return changes;
}

void drop_last_step(Chain &chain) {
    if (!chain.empty()) {
        const auto count =
            std::ranges::count(chain.steps.back().arguments, StepArgument::operand, &StepArgument::kind);
        chain.operands.resize(chain.operands.size() - count);
        chain.steps.pop_back();
    }
}

}  // namespace tilewright
