// A node's steps as the `Chain` of a problem.
#pragma once

#include <optional>

#include "network/graph.h"

namespace tilewright::network {

// Along which of a result's axes a tensor varies; `strided` if no other kind says it.
StepOperand::Kind operand_kind(const Sizes &operand, const Sizes &result);

// The chain's operands are those of `operands_of(steps)`, each of the kind that its shape suggests.
Chain chain_of(const Graph &graph, const Steps &steps, const Sizes &result);

// The same for steps that a convolution already has. The network's rules may be all that makes an operand's
// extent equal to the result's, so here any extent but 1 counts as that.
Chain fused_chain_of(const Graph &graph, const Steps &steps, const Sizes &result);

}  // namespace tilewright::network
