#include <numeric>

#include <fmt/ranges.h>

#include "cli/model_request.h"
#include "cli/verbs.h"
#include "harness/check/network_check.h"
#include "harness/measure/network_profile.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

double seconds_on(const std::vector<CallProfile> &calls, int64_t cores) {
    return std::accumulate(calls.begin(), calls.end(), 0.0,
                           [&](double sum, const CallProfile &call) { return sum + call.seconds_on(cores); });
}

// The few calls during which the cores would stand idle longest.
std::vector<size_t> limiting_calls(const std::vector<CallProfile> &calls, int64_t cores) {
    constexpr size_t most = 3;
    std::vector<size_t> order(calls.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t call) {
        return calls[call].seconds / static_cast<double>(cores) - calls[call].seconds_on(cores);
    });
    order.resize(std::min(order.size(), most));
    return order;
}

}  // namespace

ExitStatus run_profile(const Request & /*request*/, const ProfileFlags & /*flags*/) {
    refuse("profile takes --model FILE; to time one problem, use compare or check --time");
}

ExitStatus run_model_profile(const Request &request, const ProfileFlags &flags) {
    if (const Target target = request.planning().target; !target.is_native()) {
        refuse("profile times a network in this process, which cannot run code for {}", target.description());
    }
    Request whole = request;
    whole.model.cutting = {.memory = network::Cutting::no_limit};
    const PlannedNetwork network = plan_model(request, lower_model(whole), "network");
    LoadedNetwork loaded(network, request.generation_options(), network.program.unknowns.typical_values());
    const std::vector<CallProfile> calls =
        profile_calls(loaded, bytes_of(random_inputs(loaded, 1)), flags.rounds);
    const double total = seconds_on(calls, 1);

    constexpr int report_version = 1;
    Json report = {{"version", report_version}, {"milliseconds", 1e3 * total}, {"steps", Json::array()}};
    std::string text = "step        ms  share  GFLOP/s  tasks  algorithm   problem\n";
    for (size_t i = 0; i < calls.size(); ++i) {
        const Problem problem = loaded.is_needed(i) ? loaded.problem_of(i) : network.program.calls[i].problem;
        const std::string_view algorithm = network.kernel_of(i).plan().algorithm_name();
        const auto &[seconds, loops] = calls[i];
        const int64_t tasks = loops.empty() ? 1 : std::ranges::max(loops, {}, &ParallelLoop::seconds).tasks;
        report["steps"].push_back({{"problem", to_text(problem)},
                                   {"algorithm", algorithm},
                                   {"milliseconds", 1e3 * seconds},
                                   {"tasks", tasks}});
        text += fmt::format("{:4} {:9.3f} {:5.1f}% {:8.0f} {:6}  {:<10}  {}\n", i + 1, 1e3 * seconds,
                            100 * seconds / total, problem->flops() / seconds / 1e9, tasks, algorithm,
                            to_text(problem));
    }
    text += fmt::format(" all {:9.3f} on one thread\n", 1e3 * total);

    for (const int64_t cores : flags.simulated_cores) {
        const double seconds = seconds_on(calls, cores);
        const double efficiency = total / seconds / static_cast<double>(cores);
        std::vector<size_t> limiting = limiting_calls(calls, cores);
        std::ranges::for_each(limiting, [](size_t &call) { ++call; });
        report["simulated"].push_back({{"cores", cores},
                                       {"milliseconds", 1e3 * seconds},
                                       {"efficiency", efficiency},
                                       {"limiting_steps", limiting}});
        text +=
            fmt::format("simulated on {}: {:.3f} ms, {:.0f}% efficient; most is lost in steps {}\n",
                        counted(cores, "core"), 1e3 * seconds, 100 * efficiency, fmt::join(limiting, ", "));
    }
    fmt::print("{}", flags.json ? json_text(report) : text);
    return exit_success;
}

}  // namespace tilewright
