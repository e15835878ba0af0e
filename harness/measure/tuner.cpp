#include "harness/measure/tuner.h"

#include <algorithm>
#include <deque>

#include "schedules/tiling/cpu/neighbours.h"
#include "schedules/tiling/planner.h"

namespace tilewright {
namespace {

constexpr TimingOptions heat = {.rounds = 3, .turn_seconds = 0.005};
constexpr TimingOptions rematch = {.rounds = 11, .turn_seconds = 0.02};

// A candidate that is this many times slower is not worth waiting for.
constexpr double hopeless_ratio = 4;
constexpr double longest_generation_seconds = 30;
constexpr size_t most_leaders = 3;

Contestant entrant(Plan plan) {
    Contestant contestant;
    plan.schedule = name_of(Schedule::tuned);
    contestant.plan = std::move(plan);
    return contestant;
}

// Takes in turn from the planner's runners-up and from the neighbours of the best so far.
class Candidates {
public:
    Candidates(const Problem &problem, const std::vector<Plan> &runners_up, const Plan &first)
        : problem_(problem), tried_{first}, runners_up_(runners_up.begin(), runners_up.end()) {
        move_to(first);
    }

    void try_first(const Plan &plan) { runners_up_.push_front(plan); }

    void move_to(const Plan &best) {
        const std::vector<Plan> around = neighbours(problem_, best);
        neighbours_.insert(neighbours_.begin(), around.begin(), around.end());
    }

    // It gives fewer than were asked for once the candidates run out.
    std::vector<Contestant> take(size_t count) {
        std::vector<Contestant> taken;
        while (taken.size() < count && !(runners_up_.empty() && neighbours_.empty())) {
            std::deque<Plan> &from = neighbours_.empty() || (tried_.size() % 2 == 1 && !runners_up_.empty())
                                         ? runners_up_
                                         : neighbours_;
            const Contestant next = entrant(from.front());
            from.pop_front();
            if (std::ranges::count(tried_, next.plan) == 0) {
                tried_.push_back(taken.emplace_back(next).plan);
            }
        }
        return taken;
    }

private:
    const Problem &problem_;
    std::vector<Plan> tried_;
    std::deque<Plan> runners_up_, neighbours_;
};

void keep_the_fastest(std::vector<Contestant> &leaders, std::span<const Contestant> newcomers) {
    std::ranges::copy_if(newcomers, std::back_inserter(leaders), &Contestant::is_ok);
    std::ranges::sort(leaders, {}, [](const Contestant &one) { return one.timing.seconds; });
    leaders.resize(std::min(leaders.size(), most_leaders));
}

}  // namespace

Tuning tune(const Problem &problem, const CpuMachine &machine, BenchmarkOptions benchmark_options,
            const TuningOptions &options) {
    const double start = now_seconds();
    benchmark_options.generation.progress = {};
    const size_t batch = 2 * static_cast<size_t>(benchmark_options.generation.jobs);
    const int threads = benchmark_options.threads;
    benchmark_options.generation.limit_seconds = longest_generation_seconds;
    Benchmark benchmark(problem, benchmark_options);

    Tuning tuning;
    tuning.untuned = entrant(make_plan(problem, machine));
    benchmark.generate({&tuning.untuned, 1});
    benchmark.check({&tuning.untuned, 1});
    benchmark.time({&tuning.untuned, 1}, heat);
    if (!tuning.untuned.is_ok()) {
        throw std::runtime_error("the planner's own kernel failed: " + tuning.untuned.reason);
    }
    tuning.best = tuning.untuned;
    const double untuned_seconds = tuning.untuned.timing.seconds;
    benchmark.limit_calls(0.1 + hopeless_ratio * threads * untuned_seconds);
    const double rematch_seconds = 2 * rematch.rounds * std::max(rematch.turn_seconds, untuned_seconds);

    Candidates candidates(problem, runners_up(problem, machine), tuning.best.plan);
    if (options.earlier_winner) {
        candidates.try_first(*options.earlier_winner);
    }
    for (double heat_seconds = 0;
         tuning.tried == 0 ||
         now_seconds() - start + heat_seconds + rematch_seconds < options.budget_seconds;) {
        if (options.progress) {
            options.progress(tuning, now_seconds() - start);
        }
        const double heat_start = now_seconds();
        std::vector<Contestant> field = candidates.take(batch);
        if (field.empty()) {
            break;
        }
        tuning.tried += std::ssize(field);
        benchmark.generate(field);
        benchmark.check(field);
        field.push_back(tuning.best);
        benchmark.time(field, heat);
        keep_the_fastest(tuning.leaders, std::span(field).first(field.size() - 1));
        std::ranges::copy_if(field, std::back_inserter(tuning.faulty), [](const Contestant &one) {
            return one.status == Status::wrong || one.status == Status::crashed;
        });
        const Contestant &winner = *std::ranges::min_element(
            field, {}, [](const Contestant &one) { return std::pair(!one.is_ok(), one.timing.seconds); });
        if (winner.is_ok() && !winner.timing.is_too_close_to(field.back().timing)) {
            tuning.best = winner;
            candidates.move_to(winner.plan);
        }
        heat_seconds = now_seconds() - heat_start;
    }

    if (tuning.best.plan != tuning.untuned.plan) {
        std::array pair = {tuning.untuned, tuning.best};
        benchmark.time(pair, rematch);
        std::tie(tuning.untuned, tuning.best) = std::tie(pair[0], pair[1]);
        tuning.is_confirmed = pair[1].is_ok() && pair[1].timing.seconds < pair[0].timing.seconds &&
                              !pair[1].timing.is_too_close_to(pair[0].timing);
    }
    return tuning;
}

}  // namespace tilewright
