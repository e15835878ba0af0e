// Where plans for one problem meet. Each is generated, checked and timed in other processes, so that one
// which is wrong, crashes or hangs is only that.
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
    std::string reason;  // Why it is not ok.

    // Once it is generated.
    std::function<KernelFunctions()> load;
    double generation_seconds = 0;
    int64_t code_bytes = 0;
    std::string autoschedule;  // The source that an autoscheduler wrote.

    // Once it is checked.
    double largest_error = 0;
    double error_share = 0;     // The worst, of its bound.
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
    Tensor witness_;  // The first result that passed.
};

}  // namespace tilewright
