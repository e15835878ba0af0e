#include "harness/measure/benchmark.h"

#include <cstdlib>
#include <list>
#include <map>
#include <sstream>

#include "compiler/emit/halide_objects.h"

namespace tilewright {
namespace {

// An allocator for one thread.
struct ScratchMeter {
    std::map<void *, size_t> blocks;
    size_t held_bytes = 0;
    size_t most_bytes = 0;

    tw_context context() {
        tw_context context = context_with_threads(1);
        context.user = this;
        context.allocate = [](void *user, size_t bytes, size_t alignment) {
            auto &meter = *static_cast<ScratchMeter *>(user);
            void *memory = std::aligned_alloc(alignment, bytes);
            meter.held_bytes += meter.blocks[memory] = bytes;
            meter.most_bytes = std::max(meter.most_bytes, meter.held_bytes);
            return memory;
        };
        context.release = [](void *user, void *memory) {
            auto &meter = *static_cast<ScratchMeter *>(user);
            meter.held_bytes -= meter.blocks[memory];
            std::free(memory);
        };
        return context;
    }
};

std::vector<Contestant *> still_ok(std::span<Contestant> contestants) {
    std::vector<Contestant *> found;
    for (Contestant &contestant : contestants) {
        if (contestant.is_ok()) {
            found.push_back(&contestant);
        }
    }
    return found;
}

Outcome outcome_of(const std::function<std::string()> &job) {
    Outcome result;
    run_forked(
        1, 1, [&](size_t /*job*/) { return job(); },
        [&](size_t /*job*/, const Outcome &outcome) { result = outcome; });
    return result;
}

void disqualify(Contestant &contestant, const Outcome &outcome, Status otherwise,
                const std::string &if_slow) {
    contestant.status = outcome.timed_out() ? Status::too_slow
                        : outcome.crashed() ? Status::crashed
                                            : otherwise;
    contestant.reason = outcome.timed_out() ? if_slow : printable(trimmed(outcome.text));
}

}  // namespace

Benchmark::Benchmark(const Problem &problem, BenchmarkOptions options)
    : Benchmark(problem, std::move(options), random_operands(problem, Fill::unit_normal, 1)) {}

Benchmark::Benchmark(const Problem &problem, BenchmarkOptions options, const Operands &operands)
    : problem_(problem),
      options_(std::move(options)),
      reference_(problem, operands),
      tensors_(std::make_shared<GuardedTensors>(problem, operands, Guard::before, Sharing::with_children)) {}

void Benchmark::generate(std::span<Contestant> contestants) const {
    const std::vector<Contestant *> entered = still_ok(contestants);
    std::vector<Kernel> kernels;
    kernels.reserve(entered.size());
    for (const Contestant *contestant : entered) {
        kernels.emplace_back(fmt::format("kernel{}", kernels.size()), problem_, contestant->plan);
    }
    const auto library = std::make_shared<TemporaryLibrary>(kernels, options_.generation);
    for (size_t i = 0; i < entered.size(); ++i) {
        const GeneratedKernel &generated = library->generated(i);
        Contestant &contestant = *entered[i];
        contestant.load = [library, kernel = kernels[i]] {
            return load_kernel(library->path(), kernel.name, kernel.problem);
        };
        contestant.generation_seconds = generated.outcome.seconds;
        contestant.code_bytes = generated.code_bytes();
        if (generated.files.contains(autoschedule_file)) {
            contestant.autoschedule = generated.files.at(autoschedule_file);
        }
        if (!generated.outcome.succeeded()) {
            disqualify(contestant, generated.outcome, Status::crashed,
                       fmt::format("not generated in {} s", options_.generation.limit_seconds));
        }
    }
}

// Throws if the result is wrong.
std::string Benchmark::figures_of(const Contestant &contestant) const {
    const KernelCall call(tensors_, contestant.load());
    std::ranges::fill(call.result_bytes(), std::byte{0xff});
    ScratchMeter meter;
    const tw_context metered = meter.context();
    limit_time(options_.call_limit_seconds);
    call.run(&metered);
    limit_time(0);
    const Comparison comparison =
        compare_sample(call.result(), reference_, problem_, tolerance_of(contestant.plan),
                       witness_.values.empty() ? nullptr : &witness_);
    if (comparison.failures > 0) {
        throw std::runtime_error(comparison.describe_failure());
    }
    return fmt::format("{} {} {}", comparison.largest_error, comparison.worst_share, meter.most_bytes);
}

void Benchmark::check(std::span<Contestant> contestants) {
    for (Contestant *contestant : still_ok(contestants)) {
        const Outcome outcome = outcome_of([&] { return figures_of(*contestant); });
        if (!outcome.succeeded()) {
            disqualify(*contestant, outcome, Status::wrong,
                       fmt::format("one call on one thread takes over {} s", options_.call_limit_seconds));
            continue;
        }
        std::istringstream(outcome.text) >> contestant->largest_error >> contestant->error_share >>
            contestant->scratch_bytes;
        if (witness_.values.empty()) {
            witness_ = tensors_->storages.result.load(tensors_->result.bytes());
        }
    }
}

void Benchmark::time(std::span<Contestant> contestants, const TimingOptions &timing) const {
    const tw_context context = context_with_threads(options_.threads);
    const auto time_together = [&](std::span<Contestant *const> together) {
        const Outcome outcome = outcome_of([&] {
            std::list<KernelCall> calls;
            std::vector<std::function<void()>> turns;
            for (const Contestant *contestant : together) {
                turns.emplace_back(
                    [&, call = &calls.emplace_back(tensors_, contestant->load())] { call->run(&context); });
            }
            limit_time(options_.call_limit_seconds > 0 ? static_cast<double>(timing.rounds * turns.size()) *
                                                             (1 + options_.call_limit_seconds)
                                                       : 0);
            std::string text;
            for (const auto &[seconds, low, high] : time_in_turns(turns, timing)) {
                text += fmt::format("{} {} {} ", seconds, low, high);
            }
            return text;
        });
        std::istringstream figures(outcome.text);
        for (Contestant *contestant : together) {
            figures >> contestant->timing.seconds >> contestant->timing.low_seconds >>
                contestant->timing.high_seconds;
        }
        return outcome;
    };
    if (time_together(still_ok(contestants)).succeeded()) {
        return;
    }
    // One that passed on one thread has failed on several.
    for (Contestant *contestant : still_ok(contestants)) {
        if (const Outcome alone = time_together({&contestant, 1}); !alone.succeeded()) {
            disqualify(*contestant, alone, Status::crashed, "hangs on several threads");
        }
    }
    if (const Outcome again = time_together(still_ok(contestants)); !again.succeeded()) {
        throw std::runtime_error("could not time the kernels: " + again.text);
    }
}

}  // namespace tilewright
