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
    bool quiet = false;
};

struct PlanFlags {
    bool json = false;
    bool shows_passes = false;
};

struct CheckFlags {
    std::optional<uint64_t> seed;
    bool time = false;
    int64_t random = 0;
    std::string record_file, against_file, junit_file;
};

struct CompareFlags {
    std::vector<std::string> schedules;
    bool json = false;
    bool csv = false;
    std::string report_file;
    int rounds = 9;
    double limit_seconds = 30;
};

struct TuneFlags {
    std::string records_file = "tuning.jsonl";
    double budget_seconds = 60;
};

struct FitFlags {
    std::string machine_file = "machine.json";
    size_t plans = 16;
};

struct RunFlags {
    std::string input, grad_output, weight, bias, weight_zero_point, output, grad_bias, second_output, expect;
    std::vector<std::string> operands;
    std::vector<std::string> inputs, outputs;  // A network may have several of each.
};

struct ConvertFlags {
    std::string input, output;
    std::string from = "channels_first";
    std::string to = "channels_first";
    std::string shape, dtype;
    bool is_weight = false;
    int64_t groups = 1;
};

struct ProfileFlags {
    int rounds = 9;
    std::vector<int64_t> simulated_cores;
    bool json = false;
};

struct CacheFlags {
    bool clears = false;
};

// Reads the arguments, and runs their verb.
ExitStatus run_command(int argc, char **argv);

ExitStatus run_build(const Request &request, const BuildFlags &flags);
ExitStatus run_plan(const Request &request, const PlanFlags &flags);
ExitStatus run_check(const Request &request, const CheckFlags &flags);
ExitStatus run_random_check(const Request &request, const CheckFlags &flags);
ExitStatus run_compare(const Request &given, const CompareFlags &flags);
ExitStatus run_tune(const Request &request, const TuneFlags &flags);
ExitStatus run_profile(const Request &request, const ProfileFlags &flags);
ExitStatus run_fit(const Request &request, const FitFlags &flags);
ExitStatus run_cache(const Request &request, const CacheFlags &flags);
ExitStatus run_run(const Request &request, const RunFlags &flags);
ExitStatus run_convert(const Request &request, const ConvertFlags &flags);

// The same verbs, for a request with --model.
ExitStatus run_model_build(const Request &request, const BuildFlags &flags);
ExitStatus run_model_plan(const Request &request, const PlanFlags &flags);
ExitStatus run_model_check(const Request &request, const CheckFlags &flags);
ExitStatus run_model_compare(const Request &request, const CompareFlags &flags);
ExitStatus run_model_tune(const Request &request, const TuneFlags &flags);
ExitStatus run_model_profile(const Request &request, const ProfileFlags &flags);
ExitStatus run_model_run(const Request &request, const RunFlags &flags);

}  // namespace tilewright
