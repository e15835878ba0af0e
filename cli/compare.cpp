#include <algorithm>

#include "cli/comparison.h"
#include "cli/console.h"
#include "cli/model_report.h"
#include "cli/model_request.h"
#include "cli/verbs.h"
#include "harness/check/memory_need.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

// This is long enough to show that a slow schedule is slow.
constexpr double most_seconds_each = 1;

struct NamedPlanning {
    std::string name;
    Planning planning;
};

std::vector<NamedPlanning> plannings(const Request &request, std::vector<std::string> names) {
    if (names.empty()) {
        for (const Schedule schedule : named_schedules()) {
            if (schedule != Schedule::tuned || !request.tuning_file.empty()) {
                names.emplace_back(name_of(schedule));
            }
        }
    } else if (names.size() == 1 && lowercase(names.front()) != name_of(Schedule::cpu)) {
        names.emplace(names.begin(), name_of(Schedule::cpu));
    }
    std::vector<NamedPlanning> all;
    for (const std::string &name : names) {
        // Flags that belong to one schedule are kept from the others.
        Request own = request;
        own.schedule = name;
        own.tuning_file = lowercase(name) == name_of(Schedule::tuned) ? request.tuning_file : "";
        const auto is_either = [&](Schedule tuned_form, Schedule plain) {
            return lowercase(name) == name_of(tuned_form) || lowercase(name) == name_of(plain);
        };
        if (!is_either(Schedule::table, Schedule::plain_table)) {
            own.tiles.clear();
            own.bypass.reset();
        }
        if (!is_either(Schedule::ascend, Schedule::plain_ascend)) {
            own.pad_flag.reset();
        }
        all.push_back({name, own.planning()});
    }
    return all;
}

std::vector<Contestant> contestants_for(const Problem &problem, const std::vector<NamedPlanning> &schedules,
                                        bool were_named) {
    std::vector<Contestant> contestants;
    for (const auto &[name, planning] : schedules) {
        const Schedule schedule = planning.options.schedule;
        Contestant &contestant = contestants.emplace_back();
        contestant.name = name;
        try {
            contestant.plan = planning.plan(problem);
            if (contestant.plan.schedule != name_of(schedule)) {
                refuse("no record for this problem, CPU and thread count");
            }
        } catch (const Refusal &refusal) {
            contestant.status = Status::refused;
            contestant.reason = refusal.what();
            const bool is_algorithm = schedule == Schedule::direct || schedule == Schedule::winograd ||
                                      schedule == Schedule::dot || schedule == Schedule::depthwise;
            if (is_algorithm && !were_named) {
                contestants.pop_back();
            }
        }
    }
    return contestants;
}

ExitStatus status_of(const Comparisons &all) {
    bool any_ran = false;
    for (const ComparedProblem &problem : all.problems) {
        for (const Contestant &one : problem.schedules) {
            if (one.status == Status::wrong || one.status == Status::crashed) {
                return exit_failure;
            }
            any_ran |= one.status != Status::refused;
        }
    }
    return any_ran ? exit_success : exit_refused;
}

// The entries may be the distinct steps of a program.
ExitStatus compare_entries(const Request &request, const CompareFlags &flags,
                           const std::vector<ListEntry> &entries, const network::Program *program) {
    require_memory(entries, copies_to_time);
    const std::vector<NamedPlanning> schedules = plannings(request, flags.schedules);
    require_writable(flags.report_file);
    const CpuMachine &machine = schedules.front().planning.cpu;
    BenchmarkOptions options = {threads_for(machine), flags.limit_seconds, request.generation_options()};
    options.generation.limit_seconds = flags.limit_seconds;
    const bool prints_tables = !flags.json && !flags.csv;

    Comparisons all = {machine, measure_peak(options.threads), {}};
    if (prints_tables) {
        fmt::print("{}\n", machine_text(all));
    }
    for (const ListEntry &entry : entries) {
        const Problem &problem = entry.problem;
        ComparedProblem &compared = all.problems.emplace_back(
            ComparedProblem{entry, contestants_for(problem, schedules, !flags.schedules.empty())});
        compared.work = work_of(problem);
        compared.peak_per_second = problem->flops() > 0 ? all.peak.flops_per_second
                                                        : measure_copy_rate(compared.work, options.threads);

        Benchmark benchmark(problem, options);
        benchmark.generate(compared.schedules);
        show_status("checking and timing " + label_of(entry));
        benchmark.check(compared.schedules);
        benchmark.time(compared.schedules, {.rounds = flags.rounds, .most_seconds = most_seconds_each});
        for (Contestant &one : compared.schedules) {
            one.load = {};
        }
        show_status("");
        if (prints_tables) {
            fmt::print("\n{}", table_text(compared));
        }
    }
    if (!prints_tables) {
        fmt::print("{}", flags.json ? json_text(all) : csv_text(all));
    } else if (program != nullptr) {
        fmt::print("\n{}", totals_text(all, *program));
    }
    if (!flags.report_file.empty()) {
        replace_file(flags.report_file,
                     html_text(all, program != nullptr ? overview_html(all, *program) : ""));
    }
    return status_of(all);
}

}  // namespace

ExitStatus run_compare(const Request &given, const CompareFlags &flags) {
    Request request = given;
    for (const std::string &schedule : flags.schedules) {
        request = request.with_problems_of(schedule);
    }
    return compare_entries(request, flags, request.entries(), nullptr);
}

// Every schedule on every step would take hours, so by default a network gets only the one that `build` uses.
ExitStatus run_model_compare(const Request &request, const CompareFlags &flags) {
    CompareFlags chosen = flags;
    if (flags.schedules.empty()) {
        chosen.schedules = {
            std::string(name_of(request.tuning_file.empty() ? Schedule::cpu : Schedule::tuned))};
    }
    const network::Program program = lower_model(request);
    return compare_entries(request_for(request, program), chosen, timed_entries(program), &program);
}

}  // namespace tilewright
