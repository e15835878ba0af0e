#include "schedules/attention/buffers.h"

#include "generators/sizes.h"

namespace tilewright {

using Halide::Expr;
using Halide::Func;

AttentionBuffers::AttentionBuffers(const Attention &problem, const PipelineRequest &request)
    : request_(request), operands_(problem.operands()) {
    for (const auto &[role, pointer, shape, offset] : request.pipeline.inputs) {
        set_dense_bounds(inputs_.emplace_back(buffer_type(shape.type), 1, role), shape);
    }
}

Expr AttentionBuffers::origin(size_t tensor, const Expr &matrix) const {
    const Operand &operand = operands_[tensor];
    const Sizes &batch = operands_[Attention::query_operand].shape;
    Expr sum = i32(operand.origin());
    Size inner = 1;
    for (size_t axis = batch.size() - 2; axis-- > 0; inner = inner * batch[axis]) {
        if (const Size own = operand.shape[axis]; !own.is(1)) {
            const Size served = own.is_same_as(batch[axis]) ? Size(1) : greater(batch[axis] / own, 1);
            sum += matrix / inner % batch[axis] / served * operand.strides[axis];
        }
    }
    return sum;
}

Expr AttentionBuffers::place(size_t tensor, const Expr &origin, const Expr &row, const Expr &column) const {
    const Operand &operand = operands_[tensor];
    const auto step = [&](int from_last) {
        return operand.shape.rbegin()[from_last].is(1) ? Size(0) : operand.strides.rbegin()[from_last];
    };
    return Halide::unsafe_promise_clamped(origin + row * step(1) + column * step(0), 0,
                                          i32(operand.elements) - 1);
}

Expr AttentionBuffers::read(size_t tensor, const Expr &origin, const Expr &row, const Expr &column) const {
    return to_value(inputs_[tensor](place(tensor, origin, row, column)), operands_[tensor].type,
                    request_.target);
}

Func AttentionBuffers::stored(const Expr &value, const Expr &origin, const Expr &row,
                              const Expr &column) const {
    const DataType type = operands_.back().type;
    Func result("output");
    result(Halide::Var("x")) = Halide::undef(buffer_type(type));
    result(place(output(), origin, row, column)) = from_f32(value, type, request_.target);
    result.update().allow_race_conditions();
    return result;
}

GeneratedPipeline AttentionBuffers::compile(const Func &stored) const {
    Halide::OutputImageParam buffer = stored.output_buffer();
    set_dense_bounds(buffer, request_.pipeline.outputs.front().shape);
    Halide::Pipeline pipeline(stored);
    add_peepholes(pipeline);
    return compile_pipeline(pipeline, {inputs_.begin(), inputs_.end()}, request_);
}

}  // namespace tilewright
