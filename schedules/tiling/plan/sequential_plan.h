// A sequential op is one plain loop nest in C, so there is nothing to decide.
#pragma once

#include "problem/ops/sequential.h"

namespace tilewright {

struct SequentialPlan {
    template <typename Kind>
    static constexpr bool serves = std::derived_from<Kind, Sequential>;
    static constexpr std::string_view word = "sequential";

    bool operator==(const SequentialPlan &) const = default;
};

}  // namespace tilewright
