// How fast this machine can go, and how much of that a kernel gets.
#pragma once

#include <string_view>

#include "problem/problem.h"
#include "problem/shapes.h"

namespace tilewright {

struct Peak {
    double flops_per_second = 0;  // This is the rate of f32 multiply-adds alone, in the widest registers.
    double bytes_per_second = 0;  // A copy that outgrows the caches reads and writes this much.
};

Peak measure_peak(int threads);

// Gives the bytes per second of a copy that moves this much, and so may fit a cache.
double measure_copy_rate(double bytes, int threads);

// Gives the bytes that a kernel moves if it touches each of its tensors once.
double moved_bytes(const Problem &problem);

// A convolution's work is the flops of its direct form, and any other op's is the bytes that it moves.
inline double work_of(const Problem &problem) {
    return problem->flops() > 0 ? problem->flops() : moved_bytes(problem);
}

inline std::string_view rate_unit(const Problem &problem) {
    return problem->flops() > 0 ? "GFLOP/s" : "GB/s";
}

}  // namespace tilewright
