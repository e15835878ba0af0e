// What each elementwise step computes. Elementwise kernels and fused convolutions share these definitions.
#pragma once

#include <vector>

#include <Halide.h>

#include "problem/steps.h"

namespace tilewright {

// `start` and the operands' values are f32, and so is the result.
Halide::Expr apply_chain(const Chain &chain, const Halide::Expr &start,
                         const std::vector<Halide::Expr> &operands);

// Gives the result as an element of this type, as `from_value` stores it.
Halide::Expr apply_and_store(Chain chain, const Halide::Expr &start,
                             const std::vector<Halide::Expr> &operands, DataType type,
                             const Halide::Target &target);

}  // namespace tilewright
