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
    // In the chip's terms: its tile is the cube, and its positions are those of the result, whatever the
    // stride. A pad has only its `block`, counted in one channel's plane.
    Plan plan;
    int64_t k = 0;
    std::vector<MemoryUse> buffers;
    nlohmann::ordered_json fields;  // Under the names that CANN's and AKG's users know.
};

// AKG's explicit override of its table.
struct TableOverride {
    std::vector<int64_t> tiles;  // h, co, m, k, n and perhaps w; or empty.
    std::optional<bool> bypass;
};

// Each takes a meaningful problem, tiles one group of it, and refuses only where no tiling fits.
ChipPlan plan_backprop(const Problem &problem, const AscendMachine &chip);
ChipPlan plan_forward(const Problem &problem, const AscendMachine &chip);
ChipPlan plan_from_table(const Problem &problem, const AscendMachine &chip, const TableOverride &override);
ChipPlan plan_pad_grad(const Problem &problem, const AscendMachine &chip, std::optional<bool> pad_flag);

}  // namespace tilewright::ascend
