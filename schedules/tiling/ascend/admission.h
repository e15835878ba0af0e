// The rules by which a chip's libraries accept or refuse a problem, apart from how they tile it. They run
// before our own validation, so they may meet any numbers that parse. A refusal names the first rule that is
// broken.
#pragma once

#include <string>
#include <string_view>

#include "problem/ops/convolution.h"
#include "schedules/tiling/plan/machine.h"
#include "support/refusal.h"

namespace tilewright::ascend {

template <typename... Args>
void require(bool holds, std::string_view rule, fmt::format_string<Args...> format, Args &&...args) {
    if (!holds) {
        refuse("{} (Ascend rule {})", fmt::format(format, std::forward<Args>(args)...), rule);
    }
}

void admit_backprop(const Convolution &problem);
void admit_forward(const Convolution &problem, const AscendMachine &chip);
void admit_table(const Convolution &problem);

// Refuses a forward convolution unless L1 can hold its smallest input tile and its bias. The problem's
// extents must be positive.
void require_l1_minimum(const Convolution &problem, const AscendMachine &chip);

// The chip's platform reserves this much at the end of L1, and of the unified buffer.
inline constexpr int64_t reserved_bytes = 256;

}  // namespace tilewright::ascend
