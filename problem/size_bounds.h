// The least and the most that a size can be, where each of its unknowns lies within a range.
#pragma once

#include <functional>
#include <map>

#include "problem/size.h"

namespace tilewright {

struct SizeRange {
    Size least, most;

    bool is_exact() const { return least.is_same_as(most); }
};

// This is interval arithmetic, on formulas. It takes divisors to be positive, as the rules that come with a
// formula demand.
class SizeBounds {
public:
    explicit SizeBounds(std::function<SizeRange(Size unknown)> range_of) : range_of_(std::move(range_of)) {}

    SizeRange of(Size size);

private:
    SizeRange known_range(Size size) const {
        return size.is_known() ? SizeRange{size, size} : ranges_.at(size.formula());
    }
    SizeRange range_of(const Formula &formula) const;

    std::function<SizeRange(Size)> range_of_;
    std::map<const Formula *, SizeRange> ranges_;
};

}  // namespace tilewright
