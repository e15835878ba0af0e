// Lets Winograd's sums overwrite the transformed source as it is used up, which Halide has no directive for.
//
//   before point 0   |        | source 0 | source 1 | source 2 |
//   before point 2   | sums 0 | sums 1   |          | source 2 |
//
// That halves a task's scratch, and the sums land on lines that have just been read.
#pragma once

#include <cstdint>
#include <string>

#include <Halide.h>

namespace tilewright {

// Two Funcs whose storage is hoisted to one level, and is outermost in the `points` that `sums` loops over.
struct BufferAliasing {
    std::string source, sums;
    int64_t points = 1;
};

void add_buffer_aliasing_pass(Halide::Pipeline &pipeline, const BufferAliasing &aliasing);

}  // namespace tilewright
