#include "schedules/tiling/plan/pipelines.h"

#include "problem/dynamic.h"
#include "problem/layout.h"
#include "problem/validate.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/geometry.h"
#include "schedules/tiling/plan/pad_geometry.h"
#include "schedules/tiling/plan/plan.h"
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

std::vector<PipelineBuffer> KernelPipeline::buffers() const {
    std::vector<PipelineBuffer> all = inputs;
    all.insert(all.end(), outputs.begin(), outputs.end());
    return all;
}

const PipelineBuffer *KernelPipeline::find(std::string_view role) const {
    for (const std::vector<PipelineBuffer> *some : {&inputs, &outputs}) {
        if (const auto found = std::ranges::find(*some, role, &PipelineBuffer::role); found != some->end()) {
            return &*found;
        }
    }
    return nullptr;
}

namespace {

using Pipelines = std::vector<KernelPipeline>;
using enum KernelPipeline::Job;
using enum KernelPipeline::When;

// Packed weights start with a line for their stamp, and a line for what a guard has found in them.
constexpr int64_t guard_offset_bytes = packed_alignment_bytes;
constexpr int64_t first_packed_byte = guard_offset_bytes + packed_alignment_bytes;

// A tuned form sees a tensor as one axis.
BufferShape flat(const Operand &tensor) {
    return {tensor.type, {tensor.elements}};
}

// A definition sees its own axes. A run of the channels of a larger tensor has that tensor's strides.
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

// The pipelines of one pass are added to those of the passes before it.
class PassLister {
public:
    PassLister(Pipelines &all, size_t pass) : all_(all), pass_(pass) {}

    void operator()(const Convolution &problem, const ConvolutionPlan &plan) {
        const Geometry geometry(make_contraction(problem, plan), plan);
        const PipelineBuffer packed =
            next_packed({plan.tile.width(), geometry.packed_rows(), geometry.product.sets * geometry.n_tiles,
                         geometry.product.points(), geometry.product.phases()});
        std::vector<PipelineBuffer> weights = add_packing(problem, packed);
        std::erase_if(weights, [](const PipelineBuffer &buffer) { return buffer.role == "bias"; });
        std::vector<PipelineBuffer> before_operands = {packed};
        if (geometry.is_guarded()) {
            const PipelineBuffer range = {"safe_range", "packed", {DataType::f32, {2}}, guard_offset_bytes};
            add(guard, packing, weights, {range});
            before_operands.push_back(range);
        }
        if (Plan(plan).has_fallback()) {
            before_operands.push_back(rejected());
        }
        KernelPipeline &computing = add_product(problem, flat, before_operands);
        computing.is_needed = plan.is_border_pass() ? Border(problem, plan).positions() : Size(1);
        if (must_weigh_filters(problem, plan)) {
            computing.when = unless_rejected;
            add(guard, packing, weights, {{"rejected", "packed", rejected().shape, guard_offset_bytes}});
        } else if (problem.is_quantised() && pass_ > 0) {
            computing.when = if_rejected;
        } else if (plan.is_fallback()) {
            // No stage may read the output that it feeds, so what the first pass marked is an input too.
            computing.when = if_rejected;
            auto place = computing.inputs.begin() + 2;
            for (PipelineBuffer marked : computing.outputs) {
                marked.role = marked.role == "result" ? "marked" : "marked_moments";
                place = computing.inputs.insert(place, marked) + 1;
            }
        }
    }

    // Its guard chooses one of its two passes.
    void operator()(const Convolution &problem, const WeightGradientPlan &plan) {
        const bool is_guarded = plan.algorithm == Algorithm::winograd;
        const std::vector<Operand> tensors = problem.operands();
        if (is_guarded) {
            add(guard, always, {named(tensors[0], flat), named(tensors[1], flat)}, {rejected()});
        }
        add_weight_gradient(problem, flat, flat(tensors[2]),
                            is_guarded  ? unless_rejected
                            : pass_ > 0 ? if_rejected
                                        : always);
    }

    // A definition's packed weights are those tensors, one after another, in 32 bits for each element.
    void operator()(const Convolution &problem, const DefinitionPlan & /*plan*/) {
        if (problem.is_weight_gradient()) {
            add_weight_gradient(problem, with_own_axes, {problem.dtype, weight_extents_in_memory(problem)},
                                always);
            return;
        }
        Size elements = 0;
        for (const Operand &tensor : problem.weights()) {
            elements = elements + tensor.elements;
        }
        const PipelineBuffer packed = next_packed({elements});
        add_packing(problem, packed);
        add_product(problem, with_own_axes, {packed});
    }

    void operator()(const Pad &problem, const DefinitionPlan & /*plan*/) {
        const std::vector<Operand> tensors = problem.operands();
        add(compute, always, {{"source", tensors[0].name, with_own_axes(tensors[0])}},
            {{"result", tensors[1].name, with_own_axes(tensors[1])}});
    }

    void operator()(const Pad &problem, const PadPlan &plan) {
        const PadGeometry pad = make_pad_geometry(problem);
        const auto buffer = [&](const SizedPatch &extents) {
            return BufferShape{problem.dtype, {extents.columns, extents.rows, extents.planes}};
        };
        const std::vector<Operand> tensors = problem.operands();
        KernelPipeline &pipeline =
            add(compute, always, {{"source", tensors[0].name, buffer(pad.source_extents())}},
                {{"result", tensors[1].name, buffer(pad.result_extents())}});
        pipeline.allocates = false;
        pipeline.blocks = pad_block_count(pad, plan.block);
        pipeline.blocks_per_task =
            !problem.is_dynamic()
                ? Size(plan.blocks_per_task)
                : ceil_div(pipeline.blocks,
                           ceil_div(pad_block_count(make_pad_geometry(typical(problem)), plan.block),
                                    plan.blocks_per_task));
    }

    void operator()(const Attention &problem, const AttentionPlan & /*plan*/) { add_flat(problem); }
    void operator()(const Attention &problem, const DefinitionPlan & /*plan*/) { add_flat(problem); }

    void operator()(const Streaming &problem, const SweepPlan & /*plan*/) {
        const std::vector<Loop> loops = loop_nest(problem);
        add_streaming(problem, loops, loops).allocates = false;
    }

    void operator()(const Reduce &problem, const ReducePlan &plan) {
        const ReduceGeometry geometry(problem, plan);
        add_streaming(problem, geometry.input_loops(), geometry.kept).allocates = plan.has_parts;
    }

    void operator()(const Interpolation &problem, const InterpolationPlan & /*plan*/) {
        const auto [images, outer, elements, positions, inner, taps] = problem.extents();
        KernelPipeline &pipeline =
            add(compute, always, {{"input", "input", {problem.dtype, {inner, elements, outer, images}}}},
                {{"output", "output", {problem.dtype, {inner, positions, outer, images}}}});
        for (const Operand &tensor : problem.operands()) {
            if (tensor.role == Role::other) {
                pipeline.inputs.push_back(
                    {tensor.name, tensor.name, {tensor.type, {tensor.shape.back(), positions, images}}});
            }
        }
    }

    void operator()(const Recurrent &problem, const RecurrentPlan &plan) {
        const Sizes output = problem.output_sizes();
        const Size sequences = output[0];
        const Size length = output[1];
        const Size units = problem.units();
        const Size directions = problem.directions();
        const BufferShape states = {problem.dtype, {units, directions, problem.parts(), length, sequences}};
        const std::map<std::string, Sizes> axes = {
            {"input", {units, problem.gates(), directions, length, sequences}},
            {"hidden_weight", {units, units, problem.gates(), directions}},
            {"hidden_bias", {units, problem.gates(), directions}},
            {"initial", {units, directions, problem.parts(), sequences}},
            {"peepholes", {units, 3, directions}},
            {"mask", {length, sequences}},
        };
        KernelPipeline &pipeline =
            add(compute, always, {{"earlier", "output", states}}, {{"output", "output", states}});
        for (const Operand &tensor : problem.operands()) {
            if (!tensor.is_written()) {
                pipeline.inputs.push_back({tensor.name, tensor.name, {tensor.type, axes.at(tensor.name)}});
            }
        }
        pipeline.blocks = task_count(problem, plan) * length;
        pipeline.blocks_per_task = length;
    }

    void operator()(const Sequential & /*problem*/, const SequentialPlan & /*plan*/) {}

private:
    using ShapeOf = BufferShape (*)(const Operand &);

    static PipelineBuffer named(const Operand &tensor, ShapeOf shape_of) {
        return {tensor.name, tensor.name, shape_of(tensor)};
    }
    static PipelineBuffer rejected() { return {"rejected", "&rejected", {DataType::f32, {1}}}; }

    KernelPipeline &add(KernelPipeline::Job job, KernelPipeline::When when,
                        std::vector<PipelineBuffer> inputs, std::vector<PipelineBuffer> outputs) {
        return all_.emplace_back(KernelPipeline{job, pass_, when, std::move(inputs), std::move(outputs)});
    }

    PipelineBuffer next_packed(const Sizes &extents) const {
        return {"packed", "packed", {DataType::f32, extents}, packed_bytes(all_)};
    }

    // Returns the buffers that it reads.
    std::vector<PipelineBuffer> add_packing(const Convolution &problem, const PipelineBuffer &packed) {
        KernelPipeline &pipeline = add(pack, packing, {}, {packed});
        for (const Operand &tensor : problem.weights()) {
            if (!tensor.is_absent()) {
                pipeline.inputs.push_back(named(tensor, flat));
            }
        }
        return pipeline.inputs;
    }

    KernelPipeline &add_product(const Convolution &problem, ShapeOf shape_of,
                                const std::vector<PipelineBuffer> &before_operands) {
        KernelPipeline &pipeline = add(compute, always, before_operands, {});
        for (const Operand &tensor : problem.operands()) {
            if (tensor.role == Role::source) {
                pipeline.inputs.insert(pipeline.inputs.begin(), {"source", tensor.name, shape_of(tensor)});
            } else if (tensor.role == Role::step || tensor.role == Role::other) {
                pipeline.inputs.push_back(named(tensor, shape_of));
            } else if (tensor.role == Role::result) {
                pipeline.outputs.push_back({"result", tensor.name, shape_of(tensor)});
            } else if (tensor.role == Role::second_result) {
                pipeline.outputs.push_back(named(tensor, with_own_axes));
            }
        }
        return pipeline;
    }

    void add_weight_gradient(const Convolution &problem, ShapeOf shape_of, const BufferShape &grad_weight,
                             KernelPipeline::When when) {
        const std::vector<Operand> tensors = problem.operands();
        const PipelineBuffer grad_output = named(tensors[1], shape_of);
        add(compute, when, {named(tensors[0], shape_of), grad_output},
            {{"grad_weight", "grad_weight", grad_weight}});
        if (pass_ == 0 && !tensors[3].is_absent()) {
            add(bias, always, {grad_output}, {named(tensors[3], flat)});
        }
    }

    void add_flat(const Op &problem) {
        KernelPipeline &pipeline = add(compute, always, {}, {});
        for (const Operand &tensor : problem.operands()) {
            (tensor.is_written() ? pipeline.outputs : pipeline.inputs).push_back(named(tensor, flat));
        }
    }

    KernelPipeline &add_streaming(const Streaming &problem, const std::vector<Loop> &input_loops,
                                  const std::vector<Loop> &other_loops) {
        KernelPipeline &pipeline = add(compute, always, {}, {});
        size_t index = 0;
        for (const Operand &tensor : problem.operands()) {
            (tensor.is_written() ? pipeline.outputs : pipeline.inputs)
                .push_back(buffer_over(index == 0 ? input_loops : other_loops, tensor, index));
            ++index;
        }
        return pipeline;
    }

    Pipelines &all_;
    size_t pass_;
};

}  // namespace

std::vector<KernelPipeline> pipelines_of(const Problem &problem, std::span<const Plan> passes) {
    Pipelines all;
    for (size_t pass = 0; pass < passes.size(); ++pass) {
        visit_together(problem, passes[pass],
                       [&](const auto &op, const auto &plan) { PassLister(all, pass)(op, plan); });
    }
    return all;
}

Size packed_bytes(std::span<const KernelPipeline> pipelines) {
    Size bytes = first_packed_byte;
    for (const KernelPipeline &pipeline : pipelines) {
        if (pipeline.job == pack) {
            bytes = bytes + round_up(pipeline.outputs.front().shape.bytes(), packed_alignment_bytes);
        }
    }
    return bytes;
}

}  // namespace tilewright
