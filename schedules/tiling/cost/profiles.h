// The built-in cost profiles: one for each kind of core that we generate code for.
#pragma once

#include "schedules/tiling/plan/machine.h"

namespace tilewright {

struct BuiltInProfile {
    std::string_view name;
    CostProfile costs;
};

inline bool is_avx2(const CpuMachine &machine) {
    return machine.vector_bytes == 32;
}

// WebAssembly has fewer registers to count on than any CPU.
inline bool is_webassembly(const CpuMachine &machine) {
    return machine.vector_bytes == 16 && machine.vector_registers <= 12;
}

// NEON multiplies by one lane of a vector, so a tile loads the values that it broadcasts four at a time.
inline bool is_neon(const CpuMachine &machine) {
    return machine.vector_bytes == 16 && machine.vector_registers > 16;
}

// The kind of core follows from the machine's vectors and its L3, so a machine file need not name it.
const BuiltInProfile &built_in_profile(const CpuMachine &machine);

// The machine's own profile if it has one, and otherwise the built-in one.
inline const CostProfile &costs_of(const CpuMachine &machine) {
    return machine.costs ? *machine.costs : built_in_profile(machine).costs;
}

}  // namespace tilewright
