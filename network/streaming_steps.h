// The steps that read and write tensors wherever they lie: elementwise chains, reductions and pools.
#pragma once

#include "network/program.h"
#include "network/view.h"

namespace tilewright::network {

// `step` has its op and that op's own keys. This adds the shapes, types, strides and addresses of the views.
// `operands` are those of its chain, if it has one, and have the result's shape.
Step placed(Step step, const View &source, const std::vector<View> &operands, const View &result,
            const Unknowns &unknowns);

// A step with no map and no chain yet, which so far only copies.
Step elementwise_step(int64_t rank);

Address address_of(const View &view, const Unknowns &unknowns);

}  // namespace tilewright::network
