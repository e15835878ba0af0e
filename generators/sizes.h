// Turns a Size (problem/size.h) into an expression. A known size is a constant. One that depends on a
// problem's
// `?`s is by default a parameter of the pipeline, which the generated C works out before each call.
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

// Returns the parameters that `i32` has made since the last call. A process defines one pipeline at a time.
std::vector<SizeParameter> take_size_parameters();

// Gives the value of each `?`, in the order of the problem's shape struct. From then on `i32` makes no
// parameters, and the pipeline works out its own sizes from these.
void bind_sizes(std::vector<Halide::Expr> given);

// These let layout.h and lookahead.h compute offsets from expressions. A 64-bit index stays one.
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
