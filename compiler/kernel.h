#pragma once

#include <string>

#include "problem/problem.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

// One kernel to generate. The problem and the plan are valid.
struct Kernel {
    std::string name;  // Of its C function.
    Problem problem;
    Plan plan;

    // The Halide pipelines behind the C functions. No user's name starts with "tw_".
    std::string compute_symbol() const { return "tw_compute_" + name + "_pipeline"; }
    std::string pack_symbol() const { return "tw_pack_" + name + "_pipeline"; }
};

}  // namespace tilewright
