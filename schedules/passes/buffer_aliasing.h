// Lets Winograd's sums overwrite the transformed source as it is used up, which Halide has no directive for.
//
//   before point 0   |        | source 0 | source 1 | source 2 |
//   before point 2   | sums 0 | sums 1   |          | source 2 |
//
// That halves a task's scratch, and the sums land on cache lines that have just been read.
#pragma once

#include <cstdint>
#include <string>

#include <Halide.h>

namespace tilewright {

// This names two Funcs whose storage is hoisted to the same loop. The outermost axis of each runs through the
// transform's `points`, and `sums` is computed one point after another.
struct BufferAliasing {
    std::string source, sums;
    int64_t points = 1;
};

void add_buffer_aliasing_pass(Halide::Pipeline &pipeline, const BufferAliasing &aliasing);

}  // namespace tilewright
