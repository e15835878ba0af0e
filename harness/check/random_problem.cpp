#include "harness/check/random_problem.h"

#include <algorithm>

#include "harness/check/random_streaming.h"
#include "problem/dimensions.h"
#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "problem/validate.h"
#include "support/refusal.h"

namespace tilewright {
namespace {

void draw_pad(Problem &problem, Dice &dice, const DrawLimits &limits) {
    for (int64_t axes = dice.between(1, 5); axes > 0; --axes) {
        problem.input.push_back(dice.size(limits.extent));
        problem.padding.push_back(
            dice.between(0, 1) == 0 ? Padding{} : Padding{dice.between(-2, 6), dice.between(-2, 6)});
    }
    problem.mode = dice.up_to(PadMode::symmetric);
    if (problem.op == Op::pad && problem.mode == PadMode::constant) {
        problem.value = static_cast<float>(dice.between(-30, 30)) / 7;
    }
}

void draw_convolution(Problem &problem, Dice &dice, const DrawLimits &limits) {
    problem.groups = dice.mostly_one(std::min<int64_t>(limits.channels, 64));
    const int64_t inputs = dice.size(limits.channels / problem.groups);
    const int64_t outputs = dice.size(limits.channels / problem.groups);
    const bool transposed = problem.op == Op::conv_transpose;
    problem.input = {dice.mostly_one(32), inputs * problem.groups};
    problem.weight =
        transposed ? Shape{inputs * problem.groups, outputs} : Shape{outputs * problem.groups, inputs};
    for (int64_t axes = dice.between(1, 3); axes > 0; --axes) {
        problem.input.push_back(dice.size(limits.extent));
        problem.weight.push_back(dice.between(0, 1) == 0 ? 3 : dice.size(9));
        problem.stride.push_back(dice.mostly_one(8));
        problem.dilation.push_back(dice.mostly_one(12));
        problem.padding.push_back({dice.between(0, 3), dice.between(0, 3)});
        problem.output_padding.push_back(transposed ? dice.between(0, problem.stride.back() - 1) : 0);
    }
    problem.mode = transposed ? PadMode::constant : dice.up_to(PadMode::circular);
    problem.bias = problem.is_input_gradient()
                       ? Bias::none
                       : dice.up_to(problem.dtype == DataType::f32 ? Bias::tensor_type : Bias::f32);
    problem.activation = problem.is_gradient() ? Activation::none : dice.up_to(Activation::silu);
    problem.slope = problem.activation == Activation::leaky_relu ? 1 / static_cast<float>(dice.size(100)) : 0;
    problem.math = dice.up_to(Math::hf32);
}

using Change = std::function<void(Problem &)>;

// Most are invalid for any one problem, or change nothing.
std::vector<Change> simplifications(const Problem &problem) {
    if (problem.is_streaming()) {
        return streaming_simplifications(problem);
    }
    std::vector<Change> changes = {
        [](Problem &p) { p.fusion().output_type.reset(); },
        [](Problem &p) {
            p.dtype = DataType::f32, p.bias = std::min(p.bias, Bias::tensor_type);
            p.fusion().output_type.reset();
        },
        [](Problem &p) { p.dynamic.clear(); },
        [](Problem &p) { p.output_layout.reset(); },
        [](Problem &p) { p.layout = Layout::channels_first, p.output_layout.reset(); },
        [](Problem &p) { drop_last_step(p.fusion().chain); },
        [](Problem &p) { drop_last_step(p.fusion().input_chain); },
        [](Problem &p) { p.fusion().upsampling.clear(); },
        [](Problem &p) { p.fusion().moments.reset(); },
        [](Problem &p) { p.fusion().input_within = 0; },
        [](Problem &p) { p.fusion().output_within = 0; },
        [](Problem &p) { p.math = Math::fast; },
        [](Problem &p) { p.bias = Bias::none; },
        [](Problem &p) { p.activation = Activation::none, p.slope = 0; },
        [](Problem &p) { p.mode = PadMode::constant, p.value = 0; },
    };
    const int first = problem.is_pad() ? 0 : 2;
    for (int axis = 0;
         !problem.is_dynamic() && problem.padding.size() > 1 && axis < std::ssize(problem.padding); ++axis) {
        changes.emplace_back([=](Problem &p) {
            const auto drop = [](auto &values, int index) {
                values.empty() ? values.end() : values.erase(values.begin() + index);
            };
            drop(p.input, first + axis), drop(p.weight, first + axis), drop(p.padding, axis);
            drop(p.stride, axis), drop(p.dilation, axis), drop(p.output_padding, axis);
            drop(p.fusion().upsampling, axis);
        });
    }
    // To the least, halfway there, and one step.
    for (const int stride : {0, 1, 2}) {
        const auto lessen = [stride](int64_t &value, int64_t least) {
            value = stride == 0   ? least
                    : stride == 1 ? (value + least) / 2
                                  : value - (value > least) + (value < least);
        };
        for (int axis = 0; axis < std::ssize(problem.padding); ++axis) {
            changes.insert(changes.end(), {[=](Problem &p) { lessen(p.input[first + axis], 1); },
                                           [=](Problem &p) { lessen(p.padding[axis].begin, 0); },
                                           [=](Problem &p) { lessen(p.padding[axis].end, 0); }});
            if (!problem.is_pad()) {
                changes.insert(changes.end(), {[=](Problem &p) { lessen(p.weight[first + axis], 1); },
                                               [=](Problem &p) { lessen(p.stride[axis], 1); },
                                               [=](Problem &p) { lessen(p.dilation[axis], 1); },
                                               [=](Problem &p) { lessen(p.output_padding[axis], 0); }});
            }
        }
        for (size_t which = 0; which < 4 && !problem.is_pad(); ++which) {
            changes.emplace_back([=](Problem &p) {
                std::array sizes = {p.input[0], p.groups, p.weight[0] / p.groups, p.weight[1]};
                lessen(sizes[which], 1);
                const auto [images, groups, rows, columns] = sizes;
                p.input[0] = images, p.groups = groups, p.weight[0] = groups * rows, p.weight[1] = columns;
                p.input[1] = groups * (p.op == Op::conv_transpose ? rows : columns);
            });
        }
    }
    return changes;
}

bool is_valid(const Problem &problem) {
    return is_accepted([&] { validate(problem, max_flat_elements); });
}

double work_of(const Problem &problem) {
    return flop_count(problem) / 16 +
           static_cast<double>(element_count(problem.input) + element_count(output_shape(problem)) +
                               element_count(problem.weight));
}

// The batch and the extents; those and the channels; or any of the numbers.
void make_some_dynamic(Problem &problem, Dice &dice) {
    const int64_t kind = dice.between(0, 2);
    for (const Slot slot : slots_of(problem)) {
        const bool is_channels = slot.key == Slot::weight ? slot.index < 2 : slot == Slot{Slot::input, 1};
        const bool is_taken = slot.key != Slot::output_padding || problem.op == Op::conv_transpose;
        if (kind == 2     ? is_taken && dice.between(0, 2) > 0
            : is_channels ? kind == 1
                          : slot.key == Slot::input) {
            problem.dynamic[slot] = true;
        }
    }
}

// Sets the dynamic channels and groups so that they agree, if the known ones allow it.
void draw_channels(Problem &problem, Dice &dice, int64_t most) {
    const auto set = [&](Slot slot, int64_t value) {
        return number_at(problem, slot) = problem.dynamic.contains(slot) ? value : number_at(problem, slot);
    };
    const int64_t groups = set({Slot::groups}, dice.mostly_one(most));
    const int64_t rows = set({Slot::weight, 0}, groups * dice.size(most));
    const int64_t columns = set({Slot::weight, 1}, dice.size(most));
    const bool transposed = problem.op == Op::conv_transpose;
    const int64_t channels = set({Slot::input, 1}, transposed ? rows : columns * groups);
    set({Slot::weight, transposed ? 0 : 1}, transposed ? channels : channels / groups);
}

}  // namespace

std::vector<Problem> other_sizes(const Problem &problem, Dice &dice, size_t count) {
    constexpr int64_t attempts = 400;
    constexpr int64_t largest = 70;
    const double most_work = std::max(3e5, 4 * static_cast<double>(element_count(problem.weight)));
    std::vector<Problem> found;
    for (int64_t attempt = 0; attempt < attempts && found.size() < count && problem.is_dynamic(); ++attempt) {
        const int64_t most = found.empty() ? 1 + attempt / 4 : largest;
        Problem other = problem;
        for (auto &[slot, is_hinted] : other.dynamic) {
            // Strides that suit the typical extents suit smaller ones too, and few others do.
            if (slot.key >= Slot::input_strides && slot.key != Slot::map && dice.between(0, 3) > 0) {
                continue;
            }
            const int64_t least =
                std::max<int64_t>(least_number(problem, slot), dice.between(0, 5) == 0 ? -2 : 0);
            const bool is_extent = slot.key == Slot::input && (slot.index > 0 || !problem.is_convolution());
            number_at(other, slot) = least + dice.size(is_extent ? most : std::min<int64_t>(most, 5)) - 1;
            is_hinted = true;
        }
        if (problem.is_convolution()) {
            draw_channels(other, dice, most);
        }
        if (is_valid(other) && work_of(other) <= most_work) {
            found.push_back(other);
        }
    }
    return found;
}

Problem random_problem(Dice &dice, const DrawLimits &limits) {
    const Op op = dice.up_to(limits.has_network_steps ? Op::avg_pool : Op::pad_grad);
    for (;;) {
        Problem problem;
        problem.op = op;
        problem.dtype = dice.up_to(DataType::bf16);
        problem.layout = dice.up_to(Layout::ascend);
        (problem.is_streaming() ? draw_streaming
         : problem.is_pad()     ? draw_pad
                                : draw_convolution)(problem, dice, limits);
        if (limits.has_network_steps && problem.is_convolution() && !problem.is_gradient() &&
            dice.between(0, 1) == 0) {
            draw_fusion(problem, dice);
        }
        if (problem.is_convolution() && dice.between(0, 5) == 0) {
            problem.output_layout =
                problem.layout == Layout::channels_first ? Layout::channels_last : Layout::channels_first;
        }
        if (limits.has_dynamic_sizes && dice.between(0, 3) == 0) {
            make_some_dynamic(problem, dice);
        }
        if (is_valid(problem) && work_of(problem) <= limits.work) {
            return problem;
        }
    }
}

Problem shrunk(Problem problem, const std::function<bool(const Problem &)> &fails) {
    for (Problem before; std::exchange(before, problem) != problem;) {
        for (size_t i = 0; i < simplifications(problem).size(); ++i) {
            Problem simpler = problem;
            simplifications(problem)[i](simpler);
            if (simpler != problem && is_valid(simpler) && fails(simpler)) {
                problem = simpler;
            }
        }
    }
    return problem;
}

}  // namespace tilewright
