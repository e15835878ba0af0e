// Machines are values: a planner's answer depends on nothing else but the problem.
#pragma once

#include <cstdint>
#include <string>

namespace tilewright {

struct CpuMachine {
    std::string name;
    int64_t cores = 1;
    int64_t vector_bytes = 0;
    int64_t vector_registers = 0;
    int64_t l1_bytes = 0;  // The data cache of one core, as is the next.
    int64_t l2_bytes = 0;

    int64_t f32_lanes() const { return vector_bytes / 4; }
};

}  // namespace tilewright
