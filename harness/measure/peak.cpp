#include "harness/measure/peak.h"

#include <array>
#include <barrier>
#include <cstring>
#include <thread>
#include <utility>

#include "compiler/toolchain/host.h"
#include "harness/check/storage.h"
#include "harness/measure/timing.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

constexpr int chains = 12;  // Enough to hide the latency, and few enough for 16 registers.
constexpr int steps = 1 << 18;

template <typename Vector>
[[gnu::always_inline]] inline void multiply_add() {
    volatile float unknown = 1;
    const Vector factor = Vector{} + unknown;
    std::array<Vector, chains> sums{};
#pragma GCC unroll 16
    for (Vector &sum : sums) {
        sum += unknown;
    }
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 16
        for (Vector &sum : sums) {
            sum = sum * factor + factor;
        }
    }
#pragma GCC unroll 16
    for (const Vector &sum : sums) {
        for (size_t lane = 0; lane < sizeof sum / sizeof(float); ++lane) {
            unknown = sum[lane];
        }
    }
}

void multiply_add_16() {
    multiply_add<float __attribute__((vector_size(16)))>();
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void multiply_add_32() {
    multiply_add<float __attribute__((vector_size(32)))>();
}
[[gnu::target("avx512f")]] void multiply_add_64() {
    multiply_add<float __attribute__((vector_size(64)))>();
}
#endif

// The best time in which all the threads together do `work`.
double fastest_on(int threads, const std::function<void(int)> &work) {
    constexpr int rounds = 12;
    double fastest = 1e9;
    double start = 0;
    std::barrier lap(threads, [&]() noexcept {
        fastest = std::min(fastest, now_seconds() - std::exchange(start, now_seconds()));
    });
    std::vector<std::thread> team;
    team.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
        team.emplace_back([&, thread] {
            for (int round = 0; round < rounds; ++round) {
                work(thread);
                lap.arrive_and_wait();
            }
        });
    }
    for (std::thread &member : team) {
        member.join();
    }
    return fastest;
}

}  // namespace

double measure_copy_rate(double bytes, int threads) {
    constexpr size_t round_bytes = 32 << 20;  // Long enough that meeting at its end costs nothing.
    const size_t share = std::max<size_t>(static_cast<size_t>(bytes) / 2 / threads, 1);
    const size_t repeats = std::min<size_t>(round_bytes / share + 1, 1 << 16);
    const std::vector<char> from(share * threads, 1);
    std::vector<char> to(from.size());
    const double seconds = fastest_on(threads, [&](int thread) {
        for (size_t i = 0; i < repeats; ++i) {
            std::memcpy(&to[share * thread], &from[share * thread], share);
            std::atomic_signal_fence(std::memory_order_seq_cst);
        }
    });
    return 2 * static_cast<double>(from.size() * repeats) / seconds;
}

Peak measure_peak(int threads) {
    constexpr double beyond_caches_bytes = 256 << 20;
    const CpuMachine host = host_machine();
    void (*work)() = multiply_add_16;
#ifdef __x86_64__
    work = host.vector_bytes == 64 ? multiply_add_64 : host.vector_bytes == 32 ? multiply_add_32 : work;
#endif
    const double flops = 2.0 * chains * steps * static_cast<double>(host.f32_lanes() * threads);
    return {flops / fastest_on(threads, [&](int /*thread*/) { work(); }),
            measure_copy_rate(beyond_caches_bytes, threads)};
}

double moved_bytes(const Problem &problem) {
    const Storages storages(problem);
    // A view's gaps are not touched.
    const auto bytes_of = [](const Storage &storage) {
        return std::min(storage.elements(), element_count(storage.shape())) * element_bytes(storage.type());
    };
    int64_t bytes = problem.as<Streaming>() != nullptr
                        ? bytes_of(storages.source) + bytes_of(storages.result)
                        : static_cast<int64_t>(storages.source.bytes() + storages.result.bytes());
    for (const Storage &other : storages.others) {
        bytes += bytes_of(other);
    }
    return static_cast<double>(bytes + (storages.weight ? storages.weight->bytes() : 0));
}

}  // namespace tilewright
