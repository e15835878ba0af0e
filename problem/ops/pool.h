// `max_pool` and `avg_pool`.
#pragma once

#include "problem/ops/streaming.h"

namespace tilewright {

struct Pool : Streaming {
    enum Kind { max, average } kind = max;
    static constexpr auto names = std::to_array<Spelling<Kind>>({{"max_pool", max}, {"avg_pool", average}});

    std::vector<Window> windows;  // One for each spatial axis.
    bool ceil_mode = false;
    bool count_include_pad = true;

    // Such a pool needs no arithmetic but the comparison of its bytes.
    bool selects_bytes() const { return kind == max && is_byte_integer(dtype) && output_type == dtype; }

    bool operator==(const Pool &) const = default;

    std::string_view name() const override { return word_for(kind, names); }
    void visit_own(Keys &keys) override;
    void check_own() const override;
    Sizes output_sizes() const override;
    std::vector<AxisReading> readings() const override;
    std::vector<ShapeRule> rules() const override;
    void guess(const Guesser &guesser) override;
};

}  // namespace tilewright
