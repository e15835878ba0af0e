// What a chip's libraries accept, apart from how they tile it. These run before our own validation, on any
// numbers that parse, and a refusal names the first broken rule.
#pragma once

#include <string>
#include <string_view>

#include "problem/problem.h"
#include "schedules/tiling/plan/machine.h"
#include "support/refusal.h"

namespace tilewright::ascend {

template <typename... Args>
void require(bool holds, std::string_view rule, fmt::format_string<Args...> format, Args &&...args) {
    if (!holds) {
        refuse("{} (Ascend rule {})", fmt::format(format, std::forward<Args>(args)...), rule);
    }
}

void admit_backprop(const Problem &problem);
void admit_forward(const Problem &problem, const AscendMachine &chip);
void admit_table(const Problem &problem);

// That the smallest input tile of a forward convolution, and its bias, fit L1. Needs positive extents.
void require_l1_minimum(const Problem &problem, const AscendMachine &chip);

// The platform holds back the end of L1 and of the unified buffer.
inline constexpr int64_t reserved_bytes = 256;

}  // namespace tilewright::ascend
