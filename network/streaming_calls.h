// The calls that read and write tensors wherever they lie: elementwise chains, reductions, pools and
// attention.
#pragma once

#include "network/program.h"
#include "network/view.h"

namespace tilewright::network {

// `call` has its op and that op's own keys. This adds the shapes, types, strides and addresses of the views.
// `operands` are those of its chain, if it has one, and have the result's shape.
Call placed(Call call, const View &source, const std::vector<View> &operands, const View &result,
            const Unknowns &unknowns);

// The same for attention, with a view for each of its operands.
Call placed_attention(Call call, const std::vector<View> &views, const Unknowns &unknowns);

// A call with no map and no chain yet, which so far only copies.
Call elementwise_call(int64_t rank);

Address address_of(const View &view, const Unknowns &unknowns);

}  // namespace tilewright::network
