#pragma once

#include <string>
#include <vector>

#include "compiler/toolchain/target.h"
#include "problem/problem.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

struct Variant {
    Plan plan;
    Target target = {};
    // If this is left empty, a `Kernel` fills it with the plan's passes for the target's usual machine.
    std::vector<Plan> passes = {};

    // Only dot products gain from a Zen 4's instructions, so other plans run on any CPU with AVX-512.
    Target needed_target() const;

    // All that its code depends on. Kernels that have one recipe share their code, whatever their names.
    std::string recipe(const Problem &problem) const;

    // The Halide pipelines behind the C functions. No user's name starts with "tw_".
    std::string compute_symbol(const Problem &problem, size_t pass) const;
    std::string pack_symbol(const Problem &problem, size_t pass) const;
    std::string guard_symbol(const Problem &problem) const;
    std::string bias_symbol(const Problem &problem) const;
};

// One kernel to generate. The problem and the plans are valid.
struct Kernel {
    std::string name;  // Of its C function.
    Problem problem;
    std::vector<Variant> variants;  // A CPU runs the first that it can.

    Kernel(std::string name, Problem problem, std::vector<Variant> variants);
    Kernel(std::string name, Problem problem, Plan plan);  // For the host.

    std::string recipe() const;

    // Of the variant that runs here; or else of the last.
    const Plan &plan() const;
};

}  // namespace tilewright
