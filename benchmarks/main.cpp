// Times the generated kernels of one list beside their peers, and prints a JSON line for each layer and thread
// count. benchmarks/run.py chooses the lists and reports.
#include <algorithm>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "benchmarks/peers.h"
#include "compiler/files.h"
#include "compiler/host.h"
#include "compiler/library.h"
#include "harness/check.h"
#include "harness/timing.h"
#include "problem/list.h"
#include "problem/shapes.h"
#include "schedules/tiling/geometry.h"
#include "schedules/tiling/plan_json.h"
#include "schedules/tiling/planner.h"

namespace tilewright {
namespace {

// The f64 reference is far slower than what it checks, so large layers are checked at a sample of this much work.
constexpr double checked_flops = 4e8;

// OpenMP's idle threads spin for some milliseconds.
constexpr double pool_cooling_seconds = 0.012;

struct Settings {
    std::string list;
    std::string schedule = "cpu";
    std::vector<int> threads;
    int rounds = 5;
};

void require_correct(const Kernel &kernel, const Operands &operands, const KernelCall &call) {
    const Tensor result = call.result();
    const double share = std::min(1.0, checked_flops / std::max(flop_count(kernel.problem), 1.0));
    const auto elements = static_cast<int64_t>(share * static_cast<double>(result.values.size()));
    const Comparison comparison =
        compare(result, Reference(kernel.problem, operands), kernel.problem.dtype, Tolerance::bounded, elements + 1);
    if (comparison.failures > 0) {
        throw std::runtime_error(fmt::format("{}: {}", kernel.name, comparison.describe_failure()));
    }
}

void measure(const ListEntry &entry, const Kernel &kernel, const Library &library, double generation_seconds,
             const Settings &settings) {
    const Problem &problem = kernel.problem;
    const Operands operands = random_operands(problem, Fill::unit_normal, 1);
    const KernelCall call(problem, load_kernel(library.binary, kernel.name, problem), operands);
    call.run();
    require_correct(kernel, operands, call);

    const size_t copied_bytes = std::min(call.source_bytes().size(), call.result_bytes().size());
    for (const int threads : settings.threads) {
        const tw_context context = context_with_threads(threads);
        const Peer peer = problem.is_pad()
                              ? copy_peer(call.source_bytes().data(), call.result_bytes().data(), copied_bytes, threads)
                              : onednn_peer(problem, operands, threads, problem.layout == Layout::channels_first);
        peer.run();
        const std::vector<std::function<void()>> contestants = {[&] { call.run(&context); }, peer.run};
        const std::vector<double> seconds = time_in_turns(
            contestants, {.rounds = settings.rounds, .pause_seconds = threads > 1 ? pool_cooling_seconds : 0});
        const nlohmann::ordered_json line = {
            {"name", entry.name},
            {"problem", to_text(problem)},
            {"threads", threads},
            {"seconds", seconds[0]},
            {"peer_seconds", seconds[1]},
            {"peer", peer.implementation},
            {"flops", flop_count(problem)},
            {"generation_seconds", generation_seconds},
            {"scratch_bytes", problem.is_pad() ? 0 : Geometry(make_contraction(problem, kernel.plan), kernel.plan).scratch_bytes()},
            {"plan", to_json(kernel.plan)},
            {"cpu", host_machine().name},
            {"onednn", onednn_version()},
        };
        fmt::print("{}\n", line.dump());
        std::fflush(stdout);
    }
}

void run(const Settings &settings) {
    const CpuMachine machine = host_machine();
    const std::vector<ListEntry> entries = read_list(settings.list);
    std::vector<Kernel> kernels;
    kernels.reserve(entries.size());
    for (const auto &[name, problem, place] : entries) {
        PlanOptions options;
        options.schedule = schedule_named(settings.schedule);
        kernels.push_back({"timed_" + name, problem, make_plan(problem, machine, options)});
    }
    const TemporaryFolder folder;
    LibraryOptions options;
    options.name = "timed";
    options.folder = folder.path();
    options.shared = true;
    options.jobs = static_cast<int>(machine.cores);
    const Library library = build_library(kernels, options);
    for (size_t i = 0; i < kernels.size(); ++i) {
        measure(entries[i], kernels[i], library, library.lowering_seconds[i], settings);
    }
}

}  // namespace
}  // namespace tilewright

int main(int argc, char **argv) try {
    tilewright::Settings settings;
    CLI::App app("Times Tilewright's kernels beside oneDNN's, or beside memcpy.");
    app.add_option("list", settings.list)->required();
    app.add_option("--schedule", settings.schedule);
    app.add_option("--threads", settings.threads)->required()->delimiter(',');
    app.add_option("--rounds", settings.rounds)->check(CLI::PositiveNumber);
    CLI11_PARSE(app, argc, argv);
    tilewright::run(settings);
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "benchmark: %s\n", error.what());
    return 1;
}
