// How an Ascend chip would run a problem. The rules are those of Huawei's CANN and AKG; docs/ascend.md says
// where we depart from them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "problem/layout.h"
#include "problem/problem.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/memory_use.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright::ascend {

inline constexpr int64_t cube = ascend_cube_side;
inline constexpr int64_t sum_bytes = f32_bytes;

struct ChipPlan {
    // The plan is in the chip's terms. Its tile is the cube (the matrix unit), and its positions are those of
    // the result, whatever the stride. A pad's plan gives only the `block`, counted in one channel's plane.
    Plan plan;
    int64_t k = 0;
    std::vector<MemoryUse> buffers;
    nlohmann::ordered_json fields;  // The same tiling, under the names that users of CANN and AKG know.
};

// The settings with which a user of AKG overrides its table.
struct TableOverride {
    std::vector<int64_t> tiles;  // These are h, co, m, k, n and perhaps w, or there are none.
    std::optional<bool> bypass;
};

// Each of these takes a problem whose shapes make sense, and tiles one of its groups. It refuses the problem
// only if no tiling fits the chip's buffers.
ChipPlan plan_backprop(const Convolution &problem, const AscendMachine &chip);
ChipPlan plan_forward(const Convolution &problem, const AscendMachine &chip);
ChipPlan plan_from_table(const Convolution &problem, const AscendMachine &chip,
                         const TableOverride &override);
ChipPlan plan_pad_grad(const Pad &problem, const AscendMachine &chip, std::optional<bool> pad_flag);

}  // namespace tilewright::ascend
