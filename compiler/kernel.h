#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

// One kernel to generate. The problem and the plan are valid.
struct Kernel {
    std::string name;  // Of its C function.
    Problem problem;
    Plan plan;

    // All that its code depends on. Kernels with one recipe share their code, whatever their names.
    std::string recipe() const;

    // The Halide pipelines behind the C functions. No user's name starts with "tw_".
    std::string compute_symbol(size_t pass) const;
    std::string pack_symbol(size_t pass) const;
};

}  // namespace tilewright
