// Every tuned convolution and gradient shares these stages: a staged source, register tiles of its products,
// and their sum over the stretches of K. Each op says what it multiplies the source by, and where the sums
// go.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiled/exact_arithmetic.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiled/transforms.h"

namespace tilewright {

// Each of these defines `s.source`, or with Winograd `s.source_transform`. `read` gives a stored element.
void define_source(ContractionStages &s, const Convolution &problem, const Geometry &geometry,
                   const ExactArithmetic &arithmetic, const ReadElement &read);
void define_source(ContractionStages &s, const Convolution &problem, const Geometry &geometry,
                   const Halide::Target &target, const ReadElement &read);

// `source_factor` gives the element of the staged source that a register tile multiplies, for one tap at one
// position of a patch.
struct SourceTap {
    Halide::Expr channel, chunk, row, column;
};
Halide::Expr source_factor(const ContractionStages &s, const Geometry &geometry, const Halide::Expr &patch,
                           const Position &position, const SourceTap &tap);

// Defines `s.partial` as the sum of `term` over `s.taps`, and `s.sum` as that of so many stretches of it.
// Each partial sum starts from `zero`, which may carry a mark for a lowering pass.
void define_sums(ContractionStages &s, const Geometry &geometry, const RegisterTile &tile,
                 const Halide::Expr &term, Size stretches, const Halide::Expr &zero = 0.0F);

// Defines `s.result_transform`, and gives the finished sum at (lane, in_tile..., m, m_tile, n_tile, phase,
// set, patch).
Halide::Expr finished_sum(ContractionStages &s, const Geometry &geometry,
                          const std::vector<Halide::Expr> &at);

}  // namespace tilewright
