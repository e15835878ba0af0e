// Three kinds of prefetching. Lines that will be needed later are fetched while tiles multiply, each cache
// line of the result is fetched before it is written, and a scan reads ahead of itself.
#pragma once

#include <Halide.h>

#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

inline constexpr int64_t line_bytes = line_floats * f32_bytes;

// So many cache lines of a buffer, each `pitch` bytes after the last.
struct Lines {
    std::string buffer;
    Halide::Expr first_byte, pitch;
    int count;
};

// Halide's own directive prefetches a region all at once, which stalls just as the loads would. So this marks
// a value, and a pass below turns the marks into prefetches once loops are unrolled. Unrolling
// makes many marks, and only the one whose `copy` is zero prefetches. That is a number and not a test,
// because Halide would hide a test that two marks share behind a name.
Halide::Expr prefetching(const Halide::Expr &value, const Halide::Expr &copy, const Lines &lines);

// Adds the passes that the plan asks for. Prefetching the very line that is about to be stored to helps
// because stores wait for their lines one after another, while prefetches overlap.
void add_prefetch_passes(Halide::Pipeline &pipeline, const ConvolutionPlan &plan);
void add_prefetch_passes(Halide::Pipeline &pipeline, const PadPlan &plan);

// Makes each dense load from an input prefetch a little further on. A scan that does much with each vector
// has too few loads under way to keep the memory busy, and its runs are too short for the hardware to help.
void add_reading_ahead(Halide::Pipeline &pipeline);

}  // namespace tilewright
