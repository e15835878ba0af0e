// The C that a sequential op's kernel runs.
#pragma once

#include "compiler/emit/c_block.h"
#include "problem/problem.h"

namespace tilewright {

// Adds statements that call the op's function in runtime/sequential.h, and set `status`.
void add_sequential_call(Block &block, const Problem &problem);

}  // namespace tilewright
