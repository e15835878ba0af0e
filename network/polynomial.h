// One form for each size, so that two which are equal by algebra are the same `Size`.
#pragma once

#include <functional>

#include "problem/size.h"

namespace tilewright::network {

// A sum of products of unknowns, quotients, minima and maxima. Quotients are of numbers that are not
// negative. Refuses a size that would take very many terms.
Size canonical(Size size);

bool same(Size a, Size b);
bool same(const Sizes &a, const Sizes &b);

// The size with `value(i)` in the place of unknown number i.
Size substituted(Size size, const std::function<Size(int64_t)> &value);

}  // namespace tilewright::network
