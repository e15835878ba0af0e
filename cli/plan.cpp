#include <nlohmann/json.hpp>
#include <fmt/format.h>
#include "cli/verbs.h"
#include "schedules/tiling/plan_json.h"
namespace tilewright {
ExitStatus run_plan(const Request &request, const PlanFlags &) {
    for (auto &e : request.entries()) fmt::print("{} {}\n", e.name, to_json_text(request.plan(e, request.machine())));
    return exit_success;
}
}
