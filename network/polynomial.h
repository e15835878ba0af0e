// One form for each size, so that two which are equal by algebra are the same `Size`.
#pragma once

#include <functional>

#include "problem/size.h"

namespace tilewright::network {

// A sum of products of unknowns, quotients, minima, maxima and floors of real numbers. Quotients are of
// numbers that are not negative. Refuses a size that would take very many terms.
Size canonical(Size size);

bool same(Size a, Size b);
bool same(const Sizes &a, const Sizes &b);

// The size with `value(i)` in the place of unknown number i.
Size substituted(Size size, const std::function<Size(int64_t)> &value);

// The same where every unknown is a number.
int64_t value_at(Size size, const std::vector<int64_t> &unknowns);
std::vector<int64_t> value_at(const std::vector<Size> &sizes, const std::vector<int64_t> &unknowns);

}  // namespace tilewright::network
