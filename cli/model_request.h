// What the verbs share when they are given --model.
#pragma once

#include "cli/request.h"
#include "compiler/network_library.h"
#include "network/graph.h"

namespace tilewright {

// Called with the graph as it was read, and again after each pass.
using GraphObserver = std::function<void(std::string_view pass, const network::Graph &)>;

network::Program lower_model(const Request &request, const GraphObserver &observe = {});

// The request's schedule serves the steps that it can, and `cpu` serves the others.
PlannedNetwork plan_model(const Request &request, network::Program program, const std::string &name);

// The request with what follows from the program: weights that outgrow the caches are cold.
Request request_for(Request request, const network::Program &program);

// The steps' distinct problems, as a list whose names are those of the first steps to have them.
std::vector<ListEntry> entries_of(const network::Program &program);

// Refuses a target that this process cannot call.
void require_runnable(const Request &request);

// The network's tensors, steps and memory, as `plan --json` prints them.
std::string plan_json_text(const PlannedNetwork &network);

}  // namespace tilewright
