#include "problem/ops/streaming.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/steps_text.h"
#include "problem/validate.h"

namespace tilewright {

void visit_strides(std::string_view name, Shape &strides, const Shape &input, Keys &keys) {
    const auto read = [&](std::string_view text) {
        strides = keys.read_numbers(text);
        check_one_per_axis(strides.size(), input);
    };
    keys.key({name, "", read, [&] { return joined(keys.number_texts(strides)); }});
    allow_dynamic_strides(strides, name.substr(0, name.find('_')), keys);
}

// Taken from the smallest stride up, each axis must step over all that the ones before it span.
bool has_distinct_elements(const Operand &output) {
    std::multimap<int64_t, int64_t> extents_by_stride;
    for (size_t axis = 0; axis < output.shape.size(); ++axis) {
        extents_by_stride.emplace(std::abs(int64_t{output.strides[axis]}), output.shape[axis]);
    }
    int64_t span = 1;
    for (const auto &[stride, extent] : extents_by_stride) {
        if (extent > 1 && stride < span) {
            return false;
        }
        span += (extent - 1) * stride;
    }
    return true;
}

void visit_steps(Chain &chain, const Op &op, Keys &keys) {
    const auto read = [&](std::string_view text) {
        chain = parse_chain(text, op.dtype, keys);
        for (const StepOperand &operand : chain.operands) {
            if (operand.kind == StepOperand::strided) {
                refusing_at("strides", [&] { check_one_per_axis(operand.strides.size(), op.input); });
            }
        }
    };
    keys.key({"steps", "", read, [&] { return chain_text(chain, op.dtype, keys); }});
    for (size_t i = 0; i < chain.operands.size(); ++i) {
        allow_dynamic_strides(chain.operands[i].strides, fmt::format("operand_{}", i + 1), keys);
    }
}

void Streaming::visit(Keys &keys) {
    check_rank("input", input, 1, most_streaming_axes, "no tensor has more than 8 axes");
    visit_strides("input_strides", input_strides, input, keys);
    visit_own(keys);
    visit_strides("output_strides", output_strides, input, keys);
    keys.word("output_dtype", output_type, dtype_words, default_output_type());
}

void Streaming::check(int64_t most_elements) const {
    check_own();
    if (most_elements != most_planned_elements) {
        check_operands_are_flat(*this);
    }
    require(*this, has_distinct_elements(operands().back()), "output_strides", "the output's axes overlap");
}

std::vector<Operand> Streaming::operands() const {
    const SizeOf size(*this);
    const auto tensor = [&](const char *name, Role role, DataType type, const Sizes &shape,
                            const Shape &strides) {
        return strides.empty() ? dense_operand(name, role, type, shape, layout)
                               : strided_operand(name, role, type, shape, size(strides));
    };
    return {tensor("input", Role::source, dtype, size(input), input_strides),
            tensor("output", Role::result, output_type, output_sizes(), output_strides)};
}

void allow_dynamic_strides(Shape &strides, std::string_view prefix, Keys &keys) {
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        keys.allow_dynamic(strides[axis], {.name = fmt::format("{}_stride_{}", prefix, axis),
                                           .least = -max_axis_extent,
                                           .needs_typical_value = true});
    }
}

}  // namespace tilewright
