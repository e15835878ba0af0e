// `elementwise`: a chain of steps on each element of the input, which may first be gathered or resized.
#pragma once

#include "problem/ops/streaming.h"
#include "problem/steps.h"

namespace tilewright {

struct Elementwise : Streaming {
    std::vector<AxisMap> map;  // One for each axis.
    Chain chain;

    bool blends() const;  // Whether the map gives values that are not the input's own, which are then f32.
    bool only_moves() const { return chain.empty() && !blends(); }
    bool operator==(const Elementwise &) const = default;

    std::string_view name() const override { return "elementwise"; }
    void visit_own(Keys &keys) override;
    void check_own() const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    std::vector<AxisReading> readings() const override;
};

}  // namespace tilewright
