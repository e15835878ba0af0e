// How a pad or a pad gradient is cut up. Its tensors are seen as planes, rows and columns; see
// pad_geometry.h.
#pragma once

#include <concepts>
#include <string_view>

#include "schedules/tiling/plan/patch.h"

namespace tilewright {

struct Pad;

struct PadPlan {
    template <typename Kind>
    static constexpr bool serves = std::same_as<Kind, Pad>;
    static constexpr std::string_view word = "gather";

    Patch block;  // This part of the result is finished at once, borders and all, while it is in L1.
    int64_t blocks_per_task = 1;
    int64_t lanes = 1;             // The elements in one vector.
    bool prefetch_result = false;  // Each line of the result is fetched before it is stored to.

    bool operator==(const PadPlan &) const = default;
};

}  // namespace tilewright
