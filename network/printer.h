// A graph as text, for people who follow the passes.
#pragma once

#include <string>

#include "network/graph.h"

namespace tilewright::network {

// Two nodes have the same text here only if they compute the same tensor, or are constants or inputs.
std::string identity_of(const Graph &graph, Id id);

std::string to_text(const Graph &graph);

}  // namespace tilewright::network
