// A line of a network file that names one of the problems' ops.
#pragma once

#include <map>
#include <string_view>

#include "network/graph.h"

namespace tilewright::network {

using WrittenKeys = std::map<std::string_view, std::string_view>;

// The problem that the keys make of a blank one. What they leave out follows from the arguments, of which
// there is at least one. A formula in braces may stand wherever a problem takes a `?`.
SizedProblem read_problem(const Problem &blank, const WrittenKeys &keys, const std::vector<Id> &arguments,
                          Graph &graph);

}  // namespace tilewright::network
