// Goes through a formula without recursion, since a large network's may be many thousands deep.
#pragma once

#include <vector>

#include "problem/size.h"

namespace tilewright {

// Calls `visit` on each formula within `size` that is not yet done, after its operands. A visit must leave
// its formula done.
template <typename IsDone, typename Visit>
void visit_formulas(Size size, const IsDone &is_done, const Visit &visit) {
    const auto is_pending = [&](Size part) { return !part.is_known() && !is_done(*part.formula()); };
    for (std::vector<Size> path(is_pending(size) ? 1 : 0, size); !path.empty();) {
        const Formula &formula = *path.back().formula();
        if (const auto next = std::ranges::find_if(formula.operands, is_pending);
            next != formula.operands.end()) {
            path.push_back(*next);
        } else {
            visit(formula);
            path.pop_back();
        }
    }
}

}  // namespace tilewright
