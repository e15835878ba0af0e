// The C of a route: its tables, a function for each stage, and the calls around its spans.
#pragma once

#include "compiler/emit/network_calls.h"
#include "network/route.h"

namespace tilewright {

// With NAME for its `name`, it defines:
//
//     tw_NAME_state                               the route's numbers, and the states of its lines and stages
//     tw_NAME_spans                               the table of its spans
//     tw_NAME_slide(frame, state)                 a tw_slide for that state
//     tw_NAME_numbers(given, numbers)             fills in the numbers
//     tw_NAME_test(given, extents, fault)         the status of the shapes of the calls that run whole
//     tw_NAME_needs(given, slide, extents, needs) raises the needs to those of all its calls
//     tw_NAME_run(..., slide)                     makes those calls, and unless it is a stream's runs its
//     spans
std::string route_source(const std::string &name, const network::Route &route, CallWriter &writer);

// The network's streaming functions, as the header declares them and as they are defined. `stamp` is that of
// the packed weights.
std::vector<std::string> stream_functions(const PlannedNetwork &network);
std::string stream_declarations(const PlannedNetwork &network);
std::string stream_source(CallWriter &writer, const std::string &stamp);

}  // namespace tilewright
