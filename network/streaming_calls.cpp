#include "network/streaming_calls.h"

#include "network/chains.h"
#include "network/nodes.h"

namespace tilewright::network {
namespace {

// A problem needs an axis.
View with_an_axis(const View &view) {
    return view.rank() == 0 ? view.broadcast({1}) : view;
}

// An axis of 1 gets a stride of 0, so that problems which differ in nothing else share their kernel.
Sizes plain_strides(const View &view) {
    Sizes strides = view.strides;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        strides[axis] = view.shape[axis].is(1) ? Size(0) : strides[axis];
    }
    return strides;
}

// The kind that says where the operand's elements lie without any strides, if one does.
StepOperand::Kind kind_of(const View &operand, Layout layout) {
    View own = operand;
    for (int64_t axis = 0; axis < own.rank(); ++axis) {
        own.shape[axis] = own.strides[axis].is(0) ? Size(1) : own.shape[axis];
    }
    return own.is_dense(order_of(layout, own.rank())) ? operand_kind(own.shape, operand.shape)
                                                      : StepOperand::strided;
}

}  // namespace

Address address_of(const View &view, const Unknowns &unknowns) {
    return {view.buffer, view.first_byte(unknowns)};
}

Call elementwise_call(int64_t rank) {
    Elementwise elementwise;
    elementwise.map.resize(std::max<int64_t>(rank, 1));
    return {{elementwise}, "", {}, {}};
}

Call placed(Call call, const View &source, const std::vector<View> &operands, const View &result,
            const Unknowns &unknowns) {
    const View from = with_an_axis(source);
    const View to = with_an_axis(result);
    auto &problem = call.problem.get<Streaming>();
    const auto dense_views = [&](Layout layout) {
        const Shape order = order_of(layout, from.rank());
        return (from.is_dense(order) ? 1 : 0) + (to.is_dense(order) ? 2 : 0);
    };
    problem.layout =
        dense_views(Layout::channels_last) > dense_views(Layout::channels_first) && from.rank() <= 5
            ? Layout::channels_last
            : Layout::channels_first;
    problem.dtype = from.type;
    problem.output_type = to.type;
    call.set(problem.input, from.shape, unknowns);

    const auto place = [&](Shape &strides, const View &view) {
        if (!view.is_dense(order_of(problem.layout, view.rank()))) {
            call.set(strides, plain_strides(view), unknowns);
        }
    };
    place(problem.input_strides, from);
    place(problem.output_strides, to);

    call.tensors.insert(call.tensors.begin(), address_of(from, unknowns));
    for (size_t i = 0; i < operands.size(); ++i) {
        const View view = with_an_axis(operands[i]);
        StepOperand &operand = call.problem.get<Elementwise>().chain.operands[i];
        operand = {kind_of(view, problem.layout), view.type, {}};
        if (operand.kind == StepOperand::strided) {
            call.set(operand.strides, plain_strides(view), unknowns);
        }
        call.tensors.push_back(address_of(view, unknowns));
    }
    call.tensors.push_back(address_of(to, unknowns));
    return call;
}

Call placed_attention(Call call, const std::vector<View> &views, const Unknowns &unknowns) {
    auto &problem = call.problem.get<Attention>();
    problem.dtype = views.front().type;
    const auto place = [&](Shape &strides, const View &view) {
        if (!view.is_dense(natural_order(view.rank()))) {
            call.set(strides, plain_strides(view), unknowns);
        }
    };
    place(problem.input_strides, views[Attention::query_operand]);
    place(problem.key_strides, views[Attention::key_operand]);
    place(problem.value_strides, views[Attention::value_operand]);
    place(problem.output_strides, views.back());
    for (size_t i = 0; i < problem.chain.operands.size(); ++i) {
        const View &view = views[Attention::first_step_operand + i];
        problem.chain.operands[i] = {StepOperand::strided, view.type, {}};
        call.set(problem.chain.operands[i].strides, plain_strides(view), unknowns);
    }
    for (const View &view : views) {
        call.tensors.push_back(address_of(view, unknowns));
    }
    return call;
}

}  // namespace tilewright::network
