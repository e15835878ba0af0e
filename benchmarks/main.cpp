// Times the generated kernels of one list beside their peer, and prints a JSON line for each layer and thread
// count. scripts/bench.py chooses the lists and reports.
#include <algorithm>
#include <list>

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

using Json = nlohmann::ordered_json;

// OpenMP's idle threads spin for some milliseconds.
constexpr double pool_cooling_seconds = 0.012;

struct Settings {
    std::string list;
    std::vector<std::string> schedules = {"cpu"};
    std::vector<int> threads;
    int rounds = 5;
};

void require_correct(const Kernel &kernel, const Reference &reference, const KernelCall &call) {
    const Comparison comparison =
        compare_sample(call.fresh_result(), reference, kernel.problem, tolerance_of(kernel.plan));
    if (comparison.failures > 0) {
        throw std::runtime_error(fmt::format("{}: {}", kernel.name, comparison.describe_failure()));
    }
}

Json describe(const Kernel &kernel, double generation_seconds) {
    const auto &[name, problem, plan] = kernel;
    return {{"generation_seconds", generation_seconds},
            {"scratch_bytes",
             problem.is_pad() ? 0 : Geometry(make_contraction(problem, plan), plan).scratch_bytes()},
            {"plan", to_json(plan)}};
}

// One layer, under each schedule that applies to it.
void measure(const ListEntry &entry, std::span<const Kernel> kernels, std::span<const Lowered> lowered,
             const std::filesystem::path &library, const Settings &settings) {
    const Problem &problem = entry.problem;
    const Operands operands = random_operands(problem, Fill::unit_normal, 1);
    const Reference reference(problem, operands);
    const auto tensors = std::make_shared<GuardedTensors>(problem, operands);
    std::list<KernelCall> calls;
    for (const Kernel &kernel : kernels) {
        require_correct(kernel, reference,
                        calls.emplace_back(tensors, load_kernel(library, kernel.name, problem)));
    }

    const std::span<const std::byte> from = calls.front().source_bytes();
    const std::span<std::byte> to = calls.front().result_bytes();
    for (const int threads : settings.threads) {
        const tw_context context = context_with_threads(threads);
        const Peer peer =
            problem.is_pad()
                ? copy_peer(from.data(), to.data(), std::min(from.size(), to.size()), threads)
                : onednn_peer(problem, operands, threads, problem.layout == Layout::channels_first);
        peer.run();
        std::vector<std::function<void()>> contestants = {peer.run};
        for (const KernelCall &call : calls) {
            contestants.emplace_back([&] { call.run(&context); });
        }
        const std::vector<Timing> seconds = time_in_turns(
            contestants,
            {.rounds = settings.rounds, .pause_seconds = threads > 1 ? pool_cooling_seconds : 0});

        Json line = {{"name", entry.name},          {"problem", to_text(problem)},
                     {"threads", threads},          {"flops", flop_count(problem)},
                     {"peer", peer.implementation}, {"peer_seconds", seconds[0].seconds},
                     {"cpu", host_machine().name},  {"onednn", onednn_version()}};
        for (size_t i = 0; i < kernels.size(); ++i) {
            Json &ours = line["schedules"][kernels[i].plan.schedule] =
                describe(kernels[i], lowered[i].outcome.seconds);
            ours["seconds"] = seconds[i + 1].seconds;
        }
        fmt::print("{}\n", line.dump());
        std::fflush(stdout);
    }
}

void run(const Settings &settings) {
    const CpuMachine machine = host_machine();
    const std::vector<ListEntry> entries = read_list(settings.list);
    std::vector<Kernel> kernels;
    std::vector<size_t> ends;  // Of each entry's kernels.
    for (const auto &[name, problem, place] : entries) {
        for (const std::string &schedule : settings.schedules) {
            // Only "cpu" keeps the layer's own `math`; "strict" is the same schedule without it.
            Problem variant = problem;
            variant.math = schedule == "cpu" || problem.is_pad() ? problem.math : Math::strict;
            PlanOptions options;
            options.schedule = schedule == "strict" ? Schedule::cpu : schedule_named(schedule);
            try {
                kernels.push_back(
                    {fmt::format("{}_{}", schedule, name), variant, make_plan(variant, machine, options)});
                kernels.back().plan.schedule = schedule;
            } catch (const Refusal &) {
                if (!options.follows_chip()) {
                    throw;
                }
            }
        }
        ends.push_back(kernels.size());
    }

    const TemporaryFolder folder;
    LibraryOptions options;
    options.name = "timed";
    options.folder = folder.path();
    options.shared = true;
    options.lowering.jobs = static_cast<int>(machine.cores);
    const Library library = build_library(kernels, options);
    for (size_t i = 0, begin = 0; i < entries.size(); begin = ends[i++]) {
        if (const size_t count = ends[i] - begin; count > 0) {
            measure(entries[i], std::span(kernels).subspan(begin, count),
                    std::span(library.kernels).subspan(begin, count), library.binary, settings);
        }
    }
}

}  // namespace
}  // namespace tilewright

int main(int argc, char **argv) try {
    tilewright::Settings settings;
    CLI::App app("Times Tilewright's kernels beside oneDNN's, or beside memcpy.");
    app.add_option("list", settings.list)->required();
    app.add_option("--schedules", settings.schedules)->delimiter(',');
    app.add_option("--threads", settings.threads)->required()->delimiter(',');
    app.add_option("--rounds", settings.rounds)->check(CLI::PositiveNumber);
    CLI11_PARSE(app, argc, argv);
    tilewright::run(settings);
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "benchmark: %s\n", error.what());
    return 1;
}
