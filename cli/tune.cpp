#include <fmt/ranges.h>

#include "cli/console.h"
#include "cli/model_request.h"
#include "cli/verbs.h"
#include "harness/check/memory_need.h"
#include "harness/measure/tuner.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/io/tuning_records.h"

namespace tilewright {
namespace {

ExitStatus tune_entries(const Request &request, const TuneFlags &flags,
                        const std::vector<ListEntry> &entries) {
    require_memory(entries, copies_to_time);
    const CpuMachine machine = request.planning().cpu;
    // These two refuse a problem that has no plan, and a file that cannot be written, before any search.
    request.kernels(entries, "kernel");
    append_line(flags.records_file, "");
    Request with_records = request;
    with_records.tuning_file = flags.records_file;
    const PlanOptions earlier = with_records.planning().options;
    const BenchmarkOptions benchmark = {threads_for(machine), 0, request.generation_options()};

    const InterruptScope interrupt_scope;
    ExitStatus status = exit_success;
    int64_t kept = 0;
    for (const ListEntry &entry : entries) {
        const std::string label = label_of(entry);
        const auto show = [&](const Tuning &so_far, double seconds) {
            show_status(fmt::format("tuning {}/{} {:.24}: {:.0f} of {} s, {} tried, best {:.3f} ms",
                                    &entry - entries.data() + 1, entries.size(), label, seconds,
                                    flags.budget_seconds, so_far.tried, 1e3 * so_far.best.timing.seconds));
        };
        const Tuning tuning = tune(entry.problem, machine, benchmark,
                                   {flags.budget_seconds, make_plan(entry.problem, machine, earlier), show});
        const double before = tuning.untuned.timing.seconds;
        const double after = tuning.best.timing.seconds;
        if (tuning.is_confirmed) {
            append_line(flags.records_file,
                        tuning_record({entry.problem, tuning.best.plan}, machine, after, before));
            ++kept;
        }
        for (const Contestant &faulty : tuning.faulty) {
            warn(fmt::format("{}: a fault in Tilewright: {}, with the plan {}", label, faulty.reason,
                             to_json_text(faulty.plan)));
            status = exit_failure;
        }
        show_status("");
        fmt::print(
            "{}: {} tried; {}\n", label, counted(tuning.tried, "plan"),
            tuning.is_confirmed
                ? fmt::format("{:.3f} ms, was {:.3f} ms ({:.2f}x)", 1e3 * after, 1e3 * before, before / after)
                : fmt::format("none is clearly faster than the planner's {:.3f} ms", 1e3 * before));
        for (const Contestant &leader : tuning.leaders) {
            fmt::print("{:>10.3f} ms  {}\n", 1e3 * leader.timing.seconds,
                       fmt::join(differences(leader.plan, tuning.untuned.plan), " "));
        }
        std::fflush(stdout);
    }
    fmt::print("added {} to {}\n", counted(kept, "record"), printable(flags.records_file));
    return status;
}

}  // namespace

ExitStatus run_tune(const Request &request, const TuneFlags &flags) {
    return tune_entries(request, flags, request.entries());
}

// A network's time goes on its convolutions, so only they are searched.
ExitStatus run_model_tune(const Request &request, const TuneFlags &flags) {
    const network::Program program = lower_model(request);
    std::vector<ListEntry> entries = entries_of(program);
    std::erase_if(entries, [](const ListEntry &entry) { return entry.problem.as<Convolution>() == nullptr; });
    return tune_entries(request_for(request, program), flags, entries);
}

}  // namespace tilewright
