// Each verb returns its exit status, and throws a `Refusal` for input that it declines.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/request.h"

namespace tilewright {

enum ExitStatus { exit_success = 0, exit_failure = 1, exit_refused = 2 };

struct BuildFlags {
    std::string name;
    std::string folder = ".";
    bool shared = false;
    std::vector<std::string> emit;
    std::string incremental_folder;
    bool quiet = false;
};

struct PlanFlags {
    bool json = false;
};

struct CheckFlags {
    uint64_t seed = 1;
    bool time = false;
};

struct RunFlags {
    std::string input, weight, bias, output, expect;
};

struct ConvertFlags {
    std::string input, output;
    std::string from = "channels_first";
    std::string to = "channels_first";
    std::string shape, dtype;
    bool is_weight = false;
    int64_t groups = 1;
};

ExitStatus run_build(const Request &request, const BuildFlags &flags);
ExitStatus run_plan(const Request &request, const PlanFlags &flags);
ExitStatus run_check(const Request &request, const CheckFlags &flags);
ExitStatus run_run(const Request &request, const RunFlags &flags);
ExitStatus run_convert(const ConvertFlags &flags);

}  // namespace tilewright
