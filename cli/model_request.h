// What the verbs share when they are given --model.
#pragma once

#include "cli/request.h"
#include "compiler/network_library.h"

namespace tilewright {

// These two give the compiler what the flags say, and show its progress.
network::Program lower_model(const Request &request, const network::GraphObserver &observe = {});
PlannedNetwork plan_model(const Request &request, network::Program program, const std::string &name);

// The request with what follows from the program: weights that outgrow the caches are cold.
Request request_for(Request request, const network::Program &program);

// The network's tensors, calls and memory, as `plan --json` prints them.
std::string plan_json_text(const PlannedNetwork &network);

}  // namespace tilewright
