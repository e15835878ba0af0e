// The instruction sets that kernels are generated for.
#pragma once

#include <string_view>
#include <vector>

#include "schedules/tiling/plan/machine.h"

namespace tilewright {

enum class Isa { x86_64, avx2, avx512, zen4, aarch64 };

struct IsaFacts {
    Isa isa;
    std::string_view name;
    std::string_view halide_target;
    int level;  // It is one of the levels in runtime/isa.h.
    int64_t vector_bytes, vector_registers;
    int64_t l2_bytes;  // The L2 of a modest CPU that has these instructions.
};

const IsaFacts &facts_of(Isa isa);
Isa host_isa();

// Whether the instructions are of the host's architecture. The host may still lack some of them.
inline bool is_native(Isa isa) {
    return (isa == Isa::aarch64) == (host_isa() == Isa::aarch64);
}

struct Target {
    Isa isa = host_isa();
    bool is_host = true;  // If this is true, kernels are planned and tuned for this very CPU.

    CpuMachine machine() const;
};

// Returns a target for each variant of a kernel, with the best first. Refuses an unknown name.
std::vector<Target> targets_named(std::string_view name);

}  // namespace tilewright
