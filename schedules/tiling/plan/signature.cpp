#include "schedules/tiling/plan/signature.h"

#include "problem/dynamic.h"
#include "problem/layout.h"
#include "problem/validate.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/geometry.h"
#include "schedules/tiling/plan/pad_geometry.h"
#include "schedules/tiling/plan/reduce_geometry.h"

namespace tilewright {

bool is_too_long_for_one_index(Size elements) {
    return elements.is_known() && elements > max_flat_elements;
}

std::vector<BufferShape::Axis> BufferShape::axes() const {
    if (is_far()) {
        return {{max_flat_elements, 1}, {ceil_div(elements(), far_row_elements), far_row_elements}};
    }
    std::vector<Axis> all;
    for (const Size extent : extents) {
        const Size dense_stride = all.empty() ? Size(1) : all.back().extent * all.back().stride;
        all.push_back({extent, strides.empty() ? dense_stride : strides[all.size()]});
    }
    return all;
}

namespace {

BufferShape moments_buffer(const Problem &problem) {
    if (!problem.is_fused() || !problem.fusion().moments) {
        return {};
    }
    const Sizes result = Dimensions(problem).result;
    return {DataType::f32, {result[1], result[0], 2}};
}

Signature signature_of(const Problem &problem, const PadPlan &plan) {
    Signature signature;
    signature.allocates = false;
    const PadGeometry pad = make_pad_geometry(problem);
    const auto buffer = [&](const SizedPatch &extents) {
        return BufferShape{problem.dtype, {extents.columns, extents.rows, extents.planes}};
    };
    signature.source = buffer(pad.source_extents());
    signature.result = buffer(pad.result_extents());
    signature.pad_blocks = pad_block_count(pad, plan.block);
    signature.blocks_per_task =
        !problem.is_dynamic()
            ? Size(plan.blocks_per_task)
            : ceil_div(signature.pad_blocks,
                       ceil_div(pad_block_count(make_pad_geometry(typical(problem)), plan.block),
                                plan.blocks_per_task));
    return signature;
}

Signature signature_of(const Problem &problem, const ConvolutionPlan &plan) {
    Signature signature;
    const Geometry geometry(make_contraction(problem, plan), plan);
    signature.source = {problem.dtype, {source_layout(problem).elements}};
    signature.result = {problem.result_type(), {result_layout(problem).elements}};
    signature.is_needed = plan.is_border_pass() ? Border(problem, plan).positions() : Size(1);
    signature.weight = {problem.dtype, {weight_layout(problem).elements}};
    if (problem.packs_weights()) {
        signature.packed = {
            DataType::f32,
            {plan.tile.width(), geometry.packed_rows(), geometry.product.sets * geometry.n_tiles,
             geometry.product.points(), geometry.product.phases()}};
    }
    for (const Operand &operand : problem.is_fused() ? call_operands(problem) : std::vector<Operand>{}) {
        if (operand.role == Role::step) {
            signature.operands.push_back({operand.name, {operand.type, {operand.elements}}});
        }
    }
    signature.moments = moments_buffer(problem);
    if (Plan(plan).has_fallback()) {
        signature.rejected = {DataType::f32, {1}};
    }
    if (geometry.is_winograd() && problem.packs_weights()) {
        signature.safe_range = {DataType::f32, {2}};
    }
    if (problem.bias != Bias::none) {
        signature.bias = {problem.bias_type(), {Dimensions(problem).result[1]}};
    }
    return signature;
}

Signature signature_of(const Problem &problem, const WeightGradientPlan &plan) {
    return signature_of(problem, as_convolution(plan));
}

Signature streaming_signature(const Problem &problem, const std::vector<Loop> &input_loops,
                              const std::vector<Loop> &other_loops) {
    Signature signature;
    for (const Operand &operand : call_operands(problem)) {
        const size_t index = signature.operands.size();
        signature.operands.push_back(buffer_over(index == 0 ? input_loops : other_loops, operand, index));
    }
    return signature;
}

Signature signature_of(const Problem &problem, const SweepPlan & /*plan*/) {
    const std::vector<Loop> loops = loop_nest(problem);
    Signature signature = streaming_signature(problem, loops, loops);
    signature.allocates = false;
    return signature;
}

Signature signature_of(const Problem &problem, const ReducePlan &plan) {
    const ReduceGeometry geometry(problem, plan);
    Signature signature = streaming_signature(problem, geometry.input_loops(), geometry.kept);
    signature.allocates = plan.has_parts;
    return signature;
}

// A run of the channels of a larger tensor has that tensor's strides.
BufferShape with_own_axes(const Operand &tensor) {
    BufferShape buffer = {tensor.type, extents_in_memory(tensor.shape, tensor.layout, tensor.type)};
    if (!tensor.strides.empty() &&
        !tensor.elements.is_same_as(tensor_layout(tensor.shape, tensor.layout, tensor.type).elements)) {
        for (const int axis : memory_order(static_cast<int>(tensor.shape.size()), tensor.layout)) {
            buffer.strides.insert(buffer.strides.begin(), tensor.strides[axis]);
        }
    }
    return buffer;
}

// A definition sees a tensor's own axes. Its packed weights are the weights in f32, and then the bias.
Signature signature_of(const Problem &problem, const DefinitionPlan & /*plan*/) {
    const Dimensions sizes(problem);
    Signature signature;
    for (const Operand &operand : call_operands(problem)) {
        if (operand.role == Role::source) {
            signature.source = with_own_axes(operand);
        } else if (operand.role == (problem.is_weight_gradient() ? Role::second_source : Role::result)) {
            signature.result = with_own_axes(operand);
        } else if (operand.role == Role::step) {
            signature.operands.push_back({operand.name, with_own_axes(operand)});
        }
    }
    signature.moments = moments_buffer(problem);
    if (problem.bias != Bias::none) {
        signature.bias = {problem.bias_type(), {sizes.result[1]}};
    }
    if (problem.is_weight_gradient()) {
        signature.weight = {problem.dtype, weight_extents_in_memory(problem)};
    } else if (problem.packs_weights()) {
        signature.weight = {problem.dtype, {weight_layout(problem).elements}};
        signature.packed = {DataType::f32, {signature.weight.elements() + signature.bias.elements()}};
    }
    return signature;
}

}  // namespace

Signature make_signature(const Problem &problem, const Plan &plan) {
    return std::visit([&](const auto &kind) { return signature_of(problem, kind); }, plan);
}

}  // namespace tilewright
