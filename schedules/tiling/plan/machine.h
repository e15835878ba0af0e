// Descriptions of the machines that we plan for. A planner's answer depends only on one of these and on the
// problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "schedules/tiling/plan/cost_profile.h"

namespace tilewright {

inline constexpr int64_t most_cores = 4096;

// An L3 is near if a few cores share it, as on AMD's CPUs, and far if it lies across the mesh of a server.
inline constexpr int64_t near_l3_bytes_per_cycle = 32;
inline constexpr int64_t far_l3_bytes_per_cycle = 12;
inline constexpr int64_t usual_l3_bytes = 32 << 20;

struct CpuMachine {
    std::string name;
    int64_t cores = 1;
    int64_t vector_bytes = 0;
    int64_t vector_registers = 0;
    int64_t l1_bytes = 0;  // This and the next are the sizes of one core's data caches.
    int64_t l2_bytes = 0;
    int64_t bf16_dot = 0;  // It is 1 if a bf16 dot product is as fast as an f32 multiply-add.
    int64_t l3_bytes_per_cycle = near_l3_bytes_per_cycle;  // The rate at which one core can read L3.
    int64_t cold_weights = 0;           // It is 1 if other layers evict the weights between calls.
    int64_t loads_per_cycle = 2;        // The whole vectors that it loads in the time of two multiplies.
    int64_t l3_bytes = usual_l3_bytes;  // As much of L3 as one core can reach.
    // Each of these is 1 if one instruction multiplies four such bytes by signed ones, and adds up the
    // products.
    int64_t u8_dot = 0, i8_dot = 0;

    // Without a profile of its own, the machine has the built-in one for its kind of core.
    std::optional<CostProfile> costs = std::nullopt;

    int64_t f32_lanes() const { return vector_bytes / 4; }
    bool has_byte_dot() const { return u8_dot != 0 || i8_dot != 0; }
};

// The family decides which operators a chip has.
enum class AscendFamily { ascend910, ascend910b, ascend950 };

// The defaults describe a 910B. Each buffer's size is that of one core.
struct AscendMachine {
    std::string name = "ascend910b";
    AscendFamily family = AscendFamily::ascend910b;
    int64_t cores = 1;
    int64_t l1_bytes = 524288;
    int64_t l0a_bytes = 65536;
    int64_t l0b_bytes = 65536;
    int64_t l0c_bytes = 131072;
    int64_t backprop_l0c_bytes = 131072;  // CANN's backprop tiling uses this much even where there is more.
    int64_t unified_buffer_bytes = 196608;
    int64_t bias_table_bytes = 1024;
    // As much as the L2, which all cores share, holds before it slows down.
    int64_t l2_working_bytes = 150994944;
};

using Machine = std::variant<CpuMachine, AscendMachine>;

std::optional<AscendMachine> ascend_machine_named(std::string_view name);

}  // namespace tilewright
