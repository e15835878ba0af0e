// The data on which `check` tries a kernel. Each fill aims at one way in which a sum or a transform goes
// wrong.
#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "harness/check/bounds.h"

namespace tilewright {

class Filler;
class QuantisedFiller;

struct NamedFill {
    std::string_view name;  // A failure begins with "on" and this.
    DataKind kind = DataKind::any;
    std::variant<void (Filler::*)(), void (QuantisedFiller::*)()> shape;

    // `normal` is the problem's unit-normal data for this seed, from which the fills are made.
    // `tile_ratio` is that of the kernel's Promise.
    Operands operands(const Problem &problem, const Operands &normal, double tile_ratio, uint64_t seed) const;
};

// A kernel that transforms its data must also decide when not to, so it gets more fills than direct sums do.
std::vector<NamedFill> fills_for(const Problem &problem, Tolerance on_normal_data);

}  // namespace tilewright
