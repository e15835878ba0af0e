// Adds the lowering passes that every tuned pipeline takes. Each rewrites one small pattern, for which LLVM
// would choose slow or wrong instructions or Halide would give up, and changes nothing where that is absent.
#pragma once

#include "schedules/passes/hide_negative_indices.h"
#include "schedules/passes/interleave_within_words.h"
#include "schedules/passes/masked_loads_as_bits.h"
#include "schedules/passes/transpose_in_rounds.h"

namespace tilewright {

inline void add_peepholes(Halide::Pipeline &pipeline) {
    add_interleave_within_words_pass(pipeline);
    add_transpose_in_rounds_pass(pipeline);
    add_hide_negative_indices_pass(pipeline);
    add_masked_loads_as_bits_pass(pipeline);
}

}  // namespace tilewright
