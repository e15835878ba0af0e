#include "network/chains.h"

#include "network/nodes.h"

namespace tilewright::network {

StepOperand::Kind operand_kind(const Sizes &operand, const Sizes &result) {
    const Sizes shape = at_rank(operand, std::ssize(result));
    const auto varies_along = [&](int64_t first, int64_t end) {
        Sizes wanted(result.size(), 1);
        std::copy(result.begin() + first, result.begin() + end, wanted.begin() + first);
        return same(shape, wanted);
    };
    return varies_along(0, 0)                        ? StepOperand::scalar
           : result.size() > 1 && varies_along(1, 2) ? StepOperand::channel
           : result.size() > 1 && varies_along(0, 2) ? StepOperand::image_channel
           : same(shape, result)                     ? StepOperand::full
                                                     : StepOperand::strided;
}

Chain chain_of(const Graph &graph, const Steps &steps, const Sizes &result) {
    Chain chain = {steps, {}};
    change_operands(chain.steps, [&](Id id) {
        chain.operands.push_back({operand_kind(graph[id].shape, result), graph[id].type, {}});
        return static_cast<int>(chain.operands.size() - 1);
    });
    return chain;
}

Chain fused_chain_of(const Graph &graph, const Steps &steps, const Sizes &result) {
    Chain chain = chain_of(graph, steps, result);
    auto operand = chain.operands.begin();
    for (const Id id : operands_of(steps)) {
        Sizes shape = at_rank(graph[id].shape, std::ssize(result));
        std::ranges::transform(shape, result, shape.begin(),
                               [](Size own, Size whole) { return own.is(1) ? own : whole; });
        (operand++)->kind = operand_kind(shape, result);
    }
    return chain;
}

}  // namespace tilewright::network
