// Times the generated kernels of one list beside their peer, and prints a JSON line for each layer and thread
// count. scripts/bench.py chooses the lists and reports.
#include <limits>
#include <list>

#include <CLI/CLI.hpp>

#include "benchmarks/peers.h"
#include "compiler/library.h"
#include "compiler/toolchain/host.h"
#include "harness/check/check.h"
#include "harness/measure/peak.h"
#include "harness/measure/timing.h"
#include "problem/dynamic.h"
#include "problem/list.h"
#include "problem/shapes.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/plan/gaps.h"
#include "schedules/tiling/plan/guard_geometry.h"
#include "schedules/tiling/planner.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

// OpenMP's idle threads spin for some milliseconds.
constexpr double pool_cooling_seconds = 0.012;

// Now and then two of OpenMP's threads share a core, and a peer takes many times as long as on one thread.
constexpr double stall_factor = 1.5;
constexpr int attempts_after_a_stall = 3;

struct Settings {
    std::string list;
    std::vector<std::string> variants = {"cpu"};
    std::vector<int> threads;
    int rounds = 5;
    std::string release_tool;  // The `tilewright` of an earlier release.
};

// Leaves the batch and the extents to run time, with the layer's as typical; or all but the groups, with no
// hint.
Problem with_dynamic_sizes(Problem problem, bool wholly) {
    const auto *pad = problem.as<Pad>();
    const bool has_groups = pad == nullptr && problem.get<Convolution>().groups > 1;
    for (const Number &number : numbers_of(problem)) {
        const auto &[key, index] = number.slot;
        const bool is_unpadded = pad != nullptr && key == "padding" && pad->padding[index / 2] == Padding{};
        const bool shapes_groups = has_groups && index < 2 && (key == "input" || key == "weight");
        if (wholly ? key != "groups" && !is_unpadded && !shapes_groups : key == "input" && index != 1) {
            problem->dynamic[number.slot] = !wholly;
        }
    }
    problem->guess(Guesser(problem));
    return problem;
}

// "cpu" is the layer as it is written, and so is "rejected", which only a Winograd layer has; "f16" is the
// same in that type, and "open_extents" and "open_all" with sizes left to run time. The others have
// `math=strict`: "strict" under the default schedule, and the rest under the schedule of their name.
std::optional<Kernel> plan_variant(const ListEntry &entry, const std::string &variant) {
    Problem problem = entry.problem;
    PlanOptions options;
    if (variant == "f16") {
        problem->dtype = DataType::f16;
    } else if (variant.starts_with("open_")) {
        problem = with_dynamic_sizes(problem, variant == "open_all");
    } else if (variant != "cpu" && variant != "rejected") {
        problem = with_math(problem, Math::strict);
        options.schedule = variant == "strict" ? Schedule::cpu : schedule_named(variant);
    }
    std::optional<Kernel> kernel;
    const auto plan = [&] {
        kernel = {variant + '_' + entry.name, problem, make_plan(problem, host_machine(), options)};
    };
    options.follows_chip() ? void(is_accepted(plan)) : plan();
    if (!kernel || (variant == "rejected" && !kernel->plan().is_winograd())) {
        return std::nullopt;
    }
    kernel->variants.front().plan.schedule = variant;
    return kernel;
}

// A layer's data in one type.
struct Data {
    Operands operands;
    Reference reference;
    std::shared_ptr<const GuardedTensors> tensors;

    Data(const Problem &problem, Operands values)
        : operands(std::move(values)),
          reference(problem, operands),
          tensors(std::make_shared<GuardedTensors>(problem, operands)) {}
};

// Winograd's guard rejects every tile of a source this large.
Operands beyond_the_guard(Operands operands) {
    for (float &value : operands.source.values) {
        value = std::ldexp(value, greatest_transformed_log2 + 8);
    }
    return operands;
}

// The list's kernels, as another build of Tilewright generates them.
class ReleaseLibrary {
public:
    ReleaseLibrary(const std::string &tool, const std::string &list) {
        const Outcome outcome =
            run_program({tool, "build", "--list", list, "--name=release", "--shared", "-o", folder_.path()});
        if (!outcome.succeeded()) {
            throw std::runtime_error(outcome.text);
        }
    }

    KernelFunctions load(const ListEntry &entry) const {
        return load_kernel(folder_.path() / "librelease.so", "release_" + entry.name, entry.problem);
    }

private:
    TemporaryFolder folder_;
};

double seconds_of(const std::function<void()> &action) {
    const double start = now_seconds();
    action();
    return now_seconds() - start;
}

class Layer {
public:
    explicit Layer(const ListEntry &entry) : entry_(entry) {}

    void add(const Kernel &kernel, const TemporaryLibrary &library, const GeneratedKernel &generated) {
        Problem problem = entry_.problem;
        problem->dtype = kernel.problem->dtype;
        problem->dynamic = kernel.problem->dynamic;
        const Plan &plan = kernel.plan();
        require_generated(kernel, generated);
        const Data *data = &data_for(problem);
        if (plan.schedule == "rejected") {
            data = &rejected_data_.emplace(problem, beyond_the_guard(data->operands));
        }
        add_checked(plan.schedule, problem, load_kernel(library.path(), kernel.name, problem), *data,
                    tolerance_of(plan));
        variants_[plan.schedule].update({{"generation_seconds", generated.outcome.seconds},
                                         {"scratch_bytes", scratch_bytes(kernel.problem, plan)},
                                         {"plan", to_json(plan)}});
    }

    void add(const ReleaseLibrary &release) {
        add_checked("release", entry_.problem, release.load(entry_), data_for(entry_.problem),
                    Tolerance::transform);
    }

    // Call this with one thread first, since later calls check the peer's time against the last.
    Json measure(int threads, int rounds) {
        const Problem &problem = entry_.problem;
        const Data &data = data_for(problem);
        const Peer peer =
            problem.as<Pad>() != nullptr
                ? copy_peer(data.tensors->source.bytes().size() + data.tensors->result.bytes().size(),
                            threads)
                : onednn_peer(problem.get<Convolution>(), data.operands, threads,
                              problem->layout == Layout::channels_first);
        const double first_call = peer.setup_seconds + seconds_of(peer.run);

        const tw_context context = context_with_threads(threads);
        std::vector<std::function<void()>> contestants = {peer.run};
        for (const KernelCall &call : calls_) {
            contestants.emplace_back([&] { call.run(&context); });
        }
        const auto time_all = [&] {
            return time_in_turns(contestants,
                                 {.rounds = rounds, .pause_seconds = threads > 1 ? pool_cooling_seconds : 0});
        };
        std::vector<Timing> timings = time_all();
        const auto has_stalled = [&] { return timings.front().seconds > stall_factor * peer_seconds_; };
        for (int attempt = 0; attempt < attempts_after_a_stall && has_stalled(); ++attempt) {
            timings = time_all();
        }
        peer_seconds_ = has_stalled() ? peer_seconds_ : timings.front().seconds;
        size_t next = 1;
        for (Json &variant : variants_) {
            variant["seconds"] = timings[next++].seconds;
        }
        return {{"name", entry_.name},
                {"problem", to_text(problem)},
                {"threads", threads},
                {"flops", problem->flops()},
                {"peer", peer.implementation},
                {"peer_seconds", peer_seconds_},
                {"peer_first_call_seconds", first_call},
                {"schedules", variants_}};
    }

private:
    const Data &data_for(const Problem &problem) {
        if (!data_.contains(problem->dtype)) {
            data_.try_emplace(problem->dtype, problem, random_operands(problem, Fill::unit_normal, 1));
        }
        return data_.at(problem->dtype);
    }

    // Throws unless the kernel's result is right.
    void add_checked(const std::string &variant, const Problem &problem, const KernelFunctions &functions,
                     const Data &data, Tolerance tolerance) {
        variants_[variant]["first_call_seconds"] =
            seconds_of([&] { calls_.emplace_back(data.tensors, functions).run(); });
        const Comparison comparison =
            compare_sample(calls_.back().fresh_result(), data.reference, problem, tolerance);
        const std::string failure = comparison.failures > 0
                                        ? comparison.describe_failure()
                                        : bias_gradient_failure(calls_.back(), problem, data.operands);
        if (!failure.empty()) {
            throw std::runtime_error(fmt::format("{}, {}: {}", entry_.name, variant, failure));
        }
    }

    const ListEntry &entry_;
    std::map<DataType, Data> data_;
    std::optional<Data> rejected_data_;
    std::list<KernelCall> calls_;
    Json variants_;
    // This was measured at the previous count of threads.
    double peer_seconds_ = std::numeric_limits<double>::infinity();
};

void run(const Settings &settings) {
    const CpuMachine machine = host_machine();
    const std::vector<ListEntry> entries = read_list(settings.list);
    std::vector<Kernel> kernels;
    std::vector<size_t> ends;  // These say where each entry's kernels end.
    for (const ListEntry &entry : entries) {
        for (const std::string &variant : settings.variants) {
            if (const std::optional<Kernel> kernel = plan_variant(entry, variant)) {
                kernels.push_back(*kernel);
            }
        }
        ends.push_back(kernels.size());
    }
    GenerationOptions options;
    options.jobs = static_cast<int>(machine.cores);
    const TemporaryLibrary library(kernels, options);

    std::optional<ReleaseLibrary> release;
    if (!settings.release_tool.empty()) {
        release.emplace(settings.release_tool, settings.list);
    }

    std::map<int, Peak> peaks;
    for (const int threads : settings.threads) {
        peaks[threads] = measure_peak(threads);
    }
    for (size_t i = 0, kernel = 0; i < entries.size(); ++i) {
        Layer layer(entries[i]);
        for (; kernel < ends[i]; ++kernel) {
            layer.add(kernels[kernel], library, library.generated(kernel));
        }
        if (release) {
            layer.add(*release);
        }
        for (const auto &[threads, peak] : peaks) {
            throw_if_interrupted();
            Json line = layer.measure(threads, settings.rounds);
            line.update({{"peak_flops", peak.flops_per_second},
                         {"onednn", onednn_version()},
                         {"onednn_bytes", onednn_library_bytes()}});
            fmt::print("{}\n", line.dump());
            std::fflush(stdout);
        }
    }
}

}  // namespace
}  // namespace tilewright

int main(int argc, char **argv) try {
    tilewright::Settings settings;
    CLI::App app("Times Tilewright's kernels beside oneDNN's, or beside memcpy.");
    app.add_option("list", settings.list)->required();
    app.add_option("--schedules", settings.variants)->delimiter(',')->allow_extra_args(false);
    app.add_option("--threads", settings.threads)->required()->delimiter(',');
    app.add_option("--rounds", settings.rounds)->check(CLI::PositiveNumber);
    app.add_option("--release", settings.release_tool);
    CLI11_PARSE(app, argc, argv);
    tilewright::run(settings);
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "benchmark: %s\n", error.what());
    return 1;
}
