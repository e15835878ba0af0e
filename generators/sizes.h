// Sizes, as Halide sees them: a constant if known, else a parameter of the pipeline.
#pragma once

#include <utility>
#include <vector>

#include <Halide.h>

#include "problem/size.h"

namespace tilewright {

// Sizes are planned in 64 bits and validated to fit Halide's 32.
inline int i32(int64_t size) {
    return static_cast<int>(size);
}
Halide::Expr i32(Size size);

struct SizeParameter {
    Size size;
    Halide::Param<int> parameter;
};

// Those made since the last call. A process defines one pipeline at a time.
std::vector<SizeParameter> take_size_parameters();

// For the offsets of layout.h and lookahead.h. They keep the index's width.
Halide::Expr operator*(const Halide::Expr &index, const std::same_as<Size> auto &size) {
    return index * (index.type().bits() == 64 && size.is_known() ? Halide::Expr(int64_t{size}) : i32(size));
}
Halide::Expr operator/(const Halide::Expr &index, const std::same_as<Size> auto &size) {
    return index / i32(size);
}
Halide::Expr operator%(const Halide::Expr &index, const std::same_as<Size> auto &size) {
    return index % i32(size);
}

}  // namespace tilewright
