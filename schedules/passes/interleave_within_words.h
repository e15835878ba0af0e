// Interleaves two vectors of 16-bit values by making them the halves of 32-bit words. Sums that have just
// been rounded to bf16 are in such words already, so this takes no shuffle at all.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_interleave_within_words_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
