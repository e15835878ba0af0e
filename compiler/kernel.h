#pragma once

#include <string>

#include <fmt/format.h>

#include "problem/problem.h"
#include "schedules/tiling/rim.h"

namespace tilewright {

// One kernel to generate. The problem and the plan are valid.
struct Kernel {
    std::string name;  // Of its C function.
    Problem problem;
    Plan plan;

    std::vector<Plan> passes() const { return passes_of(problem, plan); }

    // The Halide pipelines behind the C functions. No user's name starts with "tw_".
    std::string compute_symbol(size_t pass) const { return fmt::format("tw_compute_{}_pass{}", name, pass); }
    std::string pack_symbol(size_t pass) const { return fmt::format("tw_pack_{}_pass{}", name, pass); }
};

}  // namespace tilewright
