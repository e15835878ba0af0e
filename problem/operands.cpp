#include "problem/operands.h"

#include <algorithm>

#include <fmt/format.h>

#include "problem/dimensions.h"
#include "problem/layout.h"

namespace tilewright {
namespace {

class OperandList {
public:
    explicit OperandList(const Problem &problem) : problem_(problem), sizes_(problem) {}

    std::vector<Operand> of_call() const {
        if (problem_.is_streaming()) {
            return of_streaming_op();
        }
        const bool runs_back = problem_.is_input_gradient();
        const Operand source = laid_out(runs_back ? "grad_output" : "input", Role::source, sizes_.source,
                                        source_layout(problem_));
        const Operand result = laid_out(runs_back ? "grad_input" : "output", Role::result, sizes_.result,
                                        result_layout(problem_));
        if (problem_.is_pad()) {
            return {source, result};
        }
        if (problem_.is_weight_gradient()) {
            return {source,
                    laid_out("grad_output", Role::second_source, sizes_.result, result_layout(problem_)),
                    weight("grad_weight", Role::result), bias("grad_bias", Role::second_result)};
        }
        std::vector<Operand> all = {source, {"packed", Role::packed, DataType::f32, {}, {}}};
        add_step_operands(all, "input_operand", problem_.fusion().input_chain, sizes_.source);
        add_step_operands(all, "operand", problem_.fusion().chain, sizes_.result);
        all.push_back(result);
        if (problem_.fusion().moments) {
            all.push_back(dense("moments", Role::second_result, DataType::f32,
                                {2, sizes_.result[0], sizes_.result[1]}, Layout::channels_first));
        }
        return all;
    }

    std::vector<Operand> of_pack() const {
        return {weight("weight", Role::weight), bias("bias", Role::bias)};
    }

private:
    static Sizes strides_of(const TensorLayout &layout) {
        Sizes strides;
        for (const AxisLayout &axis : layout.axes) {
            if (axis.block > 1) {
                return {};
            }
            strides.push_back(axis.stride);
        }
        return strides;
    }

    Operand laid_out(std::string name, Role role, const Sizes &shape, const TensorLayout &layout) const {
        const DataType type = role == Role::result ? problem_.result_type() : problem_.dtype;
        const Layout order = role == Role::source ? problem_.layout_of_source() : problem_.layout_of_result();
        return {std::move(name), role, type, shape, strides_of(layout), layout.elements, order};
    }

    Operand weight(std::string name, Role role) const {
        Operand weight = laid_out(std::move(name), role, sizes_.weight, weight_layout(problem_));
        weight.layout = problem_.layout == Layout::ascend ? Layout::ascend : Layout::channels_first;
        return weight;
    }

    Operand bias(std::string name, Role role) const {
        const Size channels = sizes_.result[1];
        return {std::move(name), role, problem_.bias_type(),
                {channels},      {1},  problem_.bias == Bias::none ? Size(0) : channels};
    }

    static Operand dense(std::string name, Role role, DataType type, const Sizes &shape, Layout layout) {
        const TensorLayout dense = tensor_layout(shape, layout, type);
        return {std::move(name), role, type, shape, strides_of(dense), dense.elements, layout};
    }

    // Its strides are in the slots from `first` on.
    Operand strided(std::string name, Role role, DataType type, const Sizes &shape, Slot first) const {
        constexpr int64_t past_any_limit = int64_t{1} << 56;  // Low enough that the sum cannot overflow.
        Operand view = {std::move(name), role, type, shape, {}, 1};
        for (const Size extent : shape) {
            const Size stride = size_at(problem_, first);
            view.strides.push_back(stride);
            view.elements =
                view.elements + lesser((extent - 1) * greater(stride, 0 - stride), past_any_limit);
            ++first.index;
        }
        return view;
    }

    // The chain works on a tensor of the shape `whole`.
    void add_step_operands(std::vector<Operand> &all, std::string_view prefix, const Chain &chain,
                           const Sizes &whole) const {
        const int rank = static_cast<int>(whole.size());
        for (int i = 0; i < std::ssize(chain.operands); ++i) {
            const auto &[kind, type, strides] = chain.operands[i];
            const std::string name = fmt::format("{}_{}", prefix, i + 1);
            Sizes shape = whole;
            for (int axis = 0; axis < rank; ++axis) {
                const bool varies = kind == StepOperand::scalar          ? false
                                    : kind == StepOperand::channel       ? axis == 1
                                    : kind == StepOperand::image_channel ? axis <= 1
                                    : kind == StepOperand::full
                                        ? true
                                        : !size_at(problem_, {Slot::operand_strides, i * rank + axis}).is(0);
                shape[axis] = varies ? shape[axis] : Size(1);
            }
            all.push_back(kind == StepOperand::strided
                              ? strided(name, Role::step, type, shape, {Slot::operand_strides, i * rank})
                              : dense(name, Role::step, type, shape,
                                      kind == StepOperand::full ? problem_.layout_of_output()
                                                                : Layout::channels_first));
        }
    }

    std::vector<Operand> of_streaming_op() const {
        const auto &[input_strides, output_strides, output_type] = problem_.placement();
        std::vector<Operand> all = {
            input_strides.empty()
                ? dense("input", Role::source, problem_.dtype, sizes_.input, problem_.layout)
                : strided("input", Role::source, problem_.dtype, sizes_.input, {Slot::input_strides})};
        if (const auto *elementwise = std::get_if<Elementwise>(&problem_.details)) {
            for (size_t axis = 0; axis < elementwise->map.size(); ++axis) {
                if (elementwise->map[axis].kind == MapKind::gather) {
                    all.push_back(dense("indices", Role::indices, DataType::i32, {sizes_.output[axis]},
                                        Layout::channels_first));
                }
            }
            add_step_operands(all, "operand", elementwise->chain, sizes_.result);
        }
        Operand output =
            output_strides.empty()
                ? dense("output", Role::result, output_type, sizes_.output, problem_.layout)
                : strided("output", Role::result, output_type, sizes_.output, {Slot::output_strides});
        all.push_back(output);
        if (const auto *reduction = std::get_if<Reduce>(&problem_.details);
            reduction != nullptr && reduction->has_second_output()) {
            output.name = "second_output";
            output.role = Role::second_result;
            all.push_back(output);
        }
        return all;
    }

    const Problem &problem_;
    Dimensions sizes_;
};

}  // namespace

Size Operand::origin() const {
    Size offset = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        if (strides[axis].least() < 0) {
            offset = offset + (shape[axis] - 1) * greater(0 - strides[axis], 0);
        }
    }
    return offset;
}

std::vector<Operand> call_operands(const Problem &problem) {
    return OperandList(problem).of_call();
}

std::vector<Operand> pack_operands(const Problem &problem) {
    return problem.packs_weights() ? OperandList(problem).of_pack() : std::vector<Operand>{};
}

}  // namespace tilewright
