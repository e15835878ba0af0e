// How fast this machine can go, and how much of that a kernel gets.
#pragma once

#include "problem/problem.h"

namespace tilewright {

struct Peak {
    double flops_per_second = 0;  // Of nothing but f32 multiply-adds, in the widest registers.
    double bytes_per_second = 0;  // Read and written by a copy too large for the caches.
};

Peak measure_peak(int threads);

// The same for a copy that moves this much, which may fit a cache.
double measure_copy_rate(double bytes, int threads);

// Those of its tensors, once each.
double moved_bytes(const Problem &problem);

}  // namespace tilewright
