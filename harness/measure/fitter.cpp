#include "harness/measure/fitter.h"

#include <set>

#include "problem/text.h"
#include "schedules/tiling/cpu/neighbours.h"
#include "schedules/tiling/planner.h"

namespace tilewright {

std::span<const EmbeddedFile> fit_layer_files();  // The build makes this of fit_layers.txt.

namespace {

constexpr TimingOptions survey_timing = {.rounds = 5, .turn_seconds = 0.004};
constexpr TimingOptions duel_timing = {.rounds = 9, .turn_seconds = 0.005};

// Rules choose the unrolling. The model does not price the spills that they avoid, so those would mislead it.
std::pair<bool, bool> unrolling_of(const Plan &plan) {
    const auto *own = std::get_if<ConvolutionPlan>(&plan);
    return own != nullptr ? std::pair(own->tile.unroll_columns, own->tile.unroll_rows)
                          : std::pair(false, false);
}

// The planner's choice, and then in turn its runners-up and the neighbours of its choice. A plan whose
// estimate equals an earlier one's is left out: the model cannot tell the two apart, so timing it would teach
// nothing.
std::vector<Plan> plans_worth_timing(const Problem &problem, const CpuMachine &machine, size_t count) {
    const std::vector<Plan> others = runners_up(problem, machine);
    const Plan chosen = make_plan(problem, machine);
    std::vector<Plan> nearby = neighbours(problem, chosen);
    std::erase_if(nearby, [&](const Plan &plan) { return unrolling_of(plan) != unrolling_of(chosen); });
    std::vector<Plan> plans;
    std::set<double> estimates;
    const auto consider = [&](const Plan &plan) {
        if (plans.size() < count && estimates.insert(TimedPlan(problem, plan).estimate(machine)).second) {
            plans.push_back(plan);
        }
    };
    consider(chosen);
    for (size_t i = 0; i < std::max(others.size(), nearby.size()); ++i) {
        for (const std::vector<Plan> *source : {&others, &std::as_const(nearby)}) {
            if (i < source->size()) {
                consider((*source)[i]);
            }
        }
    }
    return plans;
}

std::vector<double> seconds_of(const Problem &problem, const std::vector<Plan> &plans,
                               const BenchmarkOptions &options, const TimingOptions &timing) {
    std::vector<Contestant> contestants(plans.size());
    for (size_t i = 0; i < plans.size(); ++i) {
        contestants[i].plan = plans[i];
    }
    Benchmark benchmark(problem, options);
    benchmark.generate(contestants);
    benchmark.check(contestants);
    benchmark.time(contestants, timing);
    std::vector<double> seconds;
    for (const Contestant &contestant : contestants) {
        if (!contestant.is_ok()) {
            throw std::runtime_error(
                fmt::format("a kernel for {} failed: {}", to_text(problem), contestant.reason));
        }
        seconds.push_back(contestant.timing.seconds);
    }
    return seconds;
}

TimedLayer time_layer(const Problem &problem, const CpuMachine &machine, size_t count,
                      const BenchmarkOptions &options) {
    const std::vector<Plan> plans = plans_worth_timing(problem, machine, count);
    const std::vector<double> seconds = seconds_of(problem, plans, options, survey_timing);
    TimedLayer layer;
    for (size_t i = 0; i < plans.size(); ++i) {
        layer.emplace_back(problem, plans[i], seconds[i]);
    }
    return layer;
}

CpuMachine fitted_without(size_t group, std::span<const TimedLayer> timed, CpuMachine machine) {
    std::vector<TimedLayer> others;
    for (size_t i = 0; i < timed.size(); ++i) {
        if (i % fit_groups != group) {
            others.push_back(timed[i]);
        }
    }
    machine.costs = fit_profile(others, machine);
    return machine;
}

double speedup_of(const Problem &problem, const CpuMachine &before, const CpuMachine &after,
                  const BenchmarkOptions &options) {
    const std::vector<Plan> plans = {make_plan(problem, before), make_plan(problem, after)};
    if (plans[0] == plans[1]) {
        return 1;
    }
    const std::vector<double> seconds = seconds_of(problem, plans, options, duel_timing);
    return seconds[0] / seconds[1];
}

}  // namespace

std::vector<ListEntry> usual_fit_layers() {
    const EmbeddedFile &list = fit_layer_files().front();
    return parse_list(list.text, list.path);
}

ProfileFit fit_machine(std::span<const ListEntry> layers, const CpuMachine &machine, size_t plans_per_layer,
                       BenchmarkOptions benchmark) {
    for (const ListEntry &layer : layers) {
        if (!has_estimate(layer.problem)) {
            refusing_at(layer.place,
                        [] { refuse("fit takes convolutions and their gradients, with no '?'"); });
        }
    }
    if (layers.size() < fit_groups) {
        refuse("fit needs at least {} layers, so that it can leave some out; it has {}", fit_groups,
               layers.size());
    }
    const Progress progress = std::exchange(benchmark.generation.progress, {});
    const auto report = [&](size_t done, std::string_view what) {
        if (progress) {
            progress(done, layers.size(), what);
        }
    };

    std::vector<TimedLayer> timed;
    for (const ListEntry &layer : layers) {
        report(timed.size(), "timing");
        timed.push_back(time_layer(layer.problem, machine, plans_per_layer, benchmark));
    }

    ProfileFit fit = {fit_profile(timed, machine), std::vector<LayerVerdict>(layers.size())};
    size_t judged = 0;
    for (size_t group = 0; group < fit_groups; ++group) {
        const CpuMachine fitted = fitted_without(group, timed, machine);
        for (size_t i = group; i < layers.size(); i += fit_groups) {
            report(judged++, "judging");
            fit.verdicts[i] = {.plans = std::ssize(timed[i]),
                               .before = judge_ranking(timed[i], machine),
                               .after = judge_ranking(timed[i], fitted),
                               .speedup = speedup_of(layers[i].problem, machine, fitted, benchmark)};
        }
    }
    report(judged, "judging");
    return fit;
}

}  // namespace tilewright
