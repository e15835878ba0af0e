// What other passes share with `fold_into_convolutions`.
#pragma once

#include "network/graph.h"

namespace tilewright::network {

// If the convolution's input is a pad that it can do itself, this makes it do so, and returns true.
bool fold_pad(const Graph &graph, Node &node);

}  // namespace tilewright::network
