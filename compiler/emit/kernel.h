#pragma once

#include <string>
#include <vector>

#include "compiler/toolchain/target.h"
#include "problem/problem.h"
#include "schedules/tiling/plan/pipelines.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

struct Variant {
    Plan plan;
    Target target = {};
    // If this is left empty, a `Kernel` fills it with the plan's passes for the target's usual machine.
    std::vector<Plan> passes = {};

    // A plan that has no use for the target's dot products also runs on CPUs that lack them.
    Target needed_target() const;

    // Returns text that describes all that the variant's code depends on. Kernels with the same recipe share
    // their code, whatever their names.
    std::string recipe(const Problem &problem) const;

    // The symbol cannot collide with a user's names, which may not start with "tw_".
    struct Pipeline : KernelPipeline {
        std::string symbol;
    };
    std::vector<Pipeline> pipelines(const Problem &problem) const;
};

// One kernel to generate. The problem and the plans are valid.
struct Kernel {
    std::string name;  // The name of its C function.
    Problem problem;
    std::vector<Variant> variants;  // A CPU runs the first variant whose instructions it has.

    Kernel(std::string name, Problem problem, std::vector<Variant> variants);
    Kernel(std::string name, Problem problem, Plan plan);  // The kernel has one variant, for the host.

    std::string recipe() const;

    // Returns the plan of the variant that would run on this CPU, or else of the last variant.
    const Plan &plan() const;
};

}  // namespace tilewright
