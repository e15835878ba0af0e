// A benchmark compares plans for one problem. Each is generated, checked and timed in other processes, so
// that one which is wrong, crashes or hangs does not stop the others.
#pragma once

#include <memory>
#include <span>

#include "compiler/library.h"
#include "harness/check/check.h"
#include "harness/measure/timing.h"

namespace tilewright {

enum class Status { ok, refused, wrong, crashed, too_slow };

inline constexpr auto status_words = std::to_array<Spelling<Status>>({
    {"ok", Status::ok},
    {"refused", Status::refused},
    {"wrong", Status::wrong},
    {"crashed", Status::crashed},
    {"too_slow", Status::too_slow},
});

struct Contestant {
    std::string name;
    Plan plan;
    Status status = Status::ok;
    std::string reason;  // This says why the status is not ok.

    // Generating the contestant fills in these fields.
    std::function<KernelFunctions()> load;
    double generation_seconds = 0;
    int64_t code_bytes = 0;
    std::string autoschedule;  // The source that an autoscheduler wrote.

    // Checking the contestant fills in these.
    double largest_error = 0;
    double error_share = 0;     // This is the worst error, as a share of its bound.
    int64_t scratch_bytes = 0;  // The most that one thread held.

    Timing timing;

    bool is_ok() const { return status == Status::ok; }
};

struct BenchmarkOptions {
    int threads = 1;
    double call_limit_seconds = 0;  // Zero is no limit.
    GenerationOptions generation;
};

// Each step passes over the contestants that are no longer ok.
class Benchmark {
public:
    Benchmark(const Problem &problem, BenchmarkOptions options);

    void limit_calls(double seconds) { options_.call_limit_seconds = seconds; }

    void generate(std::span<Contestant> contestants) const;
    void check(std::span<Contestant> contestants);
    void time(std::span<Contestant> contestants, const TimingOptions &timing) const;

private:
    Benchmark(const Problem &problem, BenchmarkOptions options, const Operands &operands);
    std::string figures_of(const Contestant &contestant) const;

    Problem problem_;
    BenchmarkOptions options_;
    Reference reference_;
    std::shared_ptr<const GuardedTensors> tensors_;
    Tensor witness_;  // Later results are compared with this one, the first that passed.
};

}  // namespace tilewright
