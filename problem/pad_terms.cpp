#include "problem/pad_terms.h"

namespace tilewright {

// Cropping moves no mirror and no edge, but it does move the ends that a circular pad wraps around.
PadTerms::PadTerms(Size extent, BasicPadding<Size> padding, PadMode mode)
    : padded_extent(greater(padding.begin + extent + padding.end, 1)) {
    const Size before = padding.begin;
    const Size after = padding.end;
    const Size kept = extent + lesser(before, 0) + lesser(after, 0);
    const auto term = [&](Size begin, Size end, Size origin, int64_t slope) {
        return Term{greater(begin, 0), lesser(end, padded_extent), origin, slope};
    };
    const auto head = [&](Size origin, int64_t slope) {
        return before.is(0) ? Term{} : term(0, before, origin, slope);
    };
    const auto tail = [&](Size origin, int64_t slope) {
        return after.is(0) ? Term{} : term(before + extent, padded_extent, origin, slope);
    };

    interior = term(before, before + extent, 0 - before, 1);
    switch (mode) {
    case PadMode::constant: break;
    case PadMode::reflect: borders = {head(before, -1), tail(before + 2 * extent - 2, -1)}; break;
    case PadMode::symmetric: borders = {head(before - 1, -1), tail(before + 2 * extent - 1, -1)}; break;
    case PadMode::replicate: borders = {head(0, 0), tail(extent - 1, 0)}; break;
    case PadMode::circular: borders = {head(kept - before, 1), tail(0 - kept - before, 1)}; break;
    }
    std::erase_if(borders, [](const Term &border) { return border.empty(); });
}

Term inverse(const Term &term) {
    const Size count = greater(term.end - term.begin, 0);
    if (term.slope == 0) {
        return {term.origin, term.origin + 1, term.begin, 0, count};
    }
    const Size first = term.slope > 0 ? term.origin + term.begin : term.origin - (term.end - 1);
    return {first, first + count, term.origin * -term.slope, term.slope};
}

Size source_count(const std::vector<Term> &terms) {
    Size count = 0;
    for (const Term &term : terms) {
        count = count + term.repeat;
    }
    return count;
}

}  // namespace tilewright
