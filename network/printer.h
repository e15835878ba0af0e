// A graph as text, for people who follow the passes.
#pragma once

#include <string>

#include "network/graph.h"

namespace tilewright::network {

// What a node computes, and from what. Two nodes that have one text have one result, unless they are inputs
// or constants.
std::string definition_text(const Graph &graph, Id id);

std::string to_text(const Graph &graph);

}  // namespace tilewright::network
