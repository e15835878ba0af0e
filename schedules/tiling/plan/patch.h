// A box of positions, which is how every plan cuts a tensor along its spatial axes.
#pragma once

#include <cstdint>

#include "problem/size.h"

namespace tilewright {

// A plane is one depth slice of one image.
template <typename Number>
struct BasicPatch {
    Number planes = 1;
    Number rows = 1;
    Number columns = 1;

    Number positions() const { return planes * rows * columns; }
    bool operator==(const BasicPatch &) const = default;

    template <typename Other>
    operator BasicPatch<Other>() const {
        return {planes, rows, columns};
    }
};
using Patch = BasicPatch<int64_t>;
using SizedPatch = BasicPatch<Size>;

}  // namespace tilewright
