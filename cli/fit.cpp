#include <cmath>

#include "cli/verbs.h"
#include "harness/measure/fitter.h"
#include "schedules/tiling/cost/profiles.h"
#include "schedules/tiling/io/machine_json.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

// Correlations are averaged, and ratios take their geometric mean.
LayerVerdict mean_of(std::span<const LayerVerdict> verdicts) {
    const double share = 1.0 / static_cast<double>(verdicts.size());
    const auto add = [&](Ranking &mean, const Ranking &one) {
        mean.correlation += share * one.correlation;
        mean.regret *= std::pow(one.regret, share);
    };
    LayerVerdict mean;
    for (const LayerVerdict &verdict : verdicts) {
        mean.plans += verdict.plans;
        add(mean.before, verdict.before);
        add(mean.after, verdict.after);
        mean.speedup *= std::pow(verdict.speedup, share);
    }
    return mean;
}

void print_verdict(std::string_view name, const LayerVerdict &verdict) {
    const auto &[plans, before, after, speedup] = verdict;
    fmt::print("{:<24}{:>6}{:>10.2f}{:>8.2f}{:>9.1f}%{:>7.1f}%{:>9.2f}x\n", name, plans, before.correlation,
               after.correlation, 100 * (before.regret - 1), 100 * (after.regret - 1), speedup);
}

}  // namespace

ExitStatus run_fit(const Request &request, const FitFlags &flags) {
    const std::vector<ListEntry> layers = request.is_list() ? request.entries() : usual_fit_layers();
    CpuMachine machine = request.planning().cpu;
    const BenchmarkOptions benchmark = {threads_for(machine), 0, request.generation_options()};
    require_writable(flags.machine_file);

    const InterruptScope interrupt_scope;
    const ProfileFit fit = fit_machine(layers, machine, flags.plans, benchmark);
    machine.costs = fit.costs;
    replace_file(flags.machine_file, json_text(to_json(machine)) + '\n');

    fmt::print("Each layer under the built-in profile ({}), and after a fit that left it out:\n\n",
               built_in_profile(machine).name);
    fmt::print("{:<24}{:>6}{:>18}{:>18}{:>10}\n", "", "", "rank correlation", "regret", "");
    fmt::print("{:<24}{:>6}{:>10}{:>8}{:>10}{:>8}{:>10}\n", "layer", "plans", "before", "after", "before",
               "after", "speed");
    for (size_t i = 0; i < layers.size(); ++i) {
        print_verdict(layers[i].name, fit.verdicts[i]);
    }
    const LayerVerdict mean = mean_of(fit.verdicts);
    print_verdict("all", mean);

    // On a busy machine one figure may improve by chance, so all three must agree.
    constexpr double clear_speedup = 1.02;
    const bool is_better = mean.speedup >= clear_speedup && mean.after.regret <= mean.before.regret &&
                           mean.after.correlation >= mean.before.correlation;
    fmt::print("\nwrote {}; {}\n", printable(flags.machine_file),
               is_better ? "give it to --machine" : "it is not clearly better than the built-in profile");
    return exit_success;
}

}  // namespace tilewright
