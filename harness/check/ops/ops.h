// What the checker knows of each op: its shapes, its reference, and how to draw one at random. Each op has a
// file here. None shares any arithmetic with the generators, so that no fault cancels out.
#pragma once

#include <functional>
#include <span>

#include "harness/check/estimate.h"
#include "harness/check/random_problem.h"
#include "harness/check/reference_axes.h"
#include "harness/check/tensor.h"

namespace tilewright {

ReferenceShapes shapes_of(const Convolution &op);
ReferenceShapes shapes_of(const Pad &op);
ReferenceShapes shapes_of(const Attention &op);
ReferenceShapes shapes_of(const Elementwise &op);
ReferenceShapes shapes_of(const Reduce &op);
ReferenceShapes shapes_of(const Pool &op);
ReferenceShapes shapes_of(const GridSample &op);
ReferenceShapes shapes_of(const Resample &op);
ReferenceShapes shapes_of(const Recurrent &op);
ReferenceShapes shapes_of(const Take &op);
ReferenceShapes shapes_of(const Put &op);
ReferenceShapes shapes_of(const TopK &op);
ReferenceShapes shapes_of(const NonZero &op);
ReferenceShapes shapes_of(const Suppress &op);
ReferenceShapes shapes_of(const Range &op);
ReferenceShapes shapes_of(const CumSum &op);
ReferenceShapes shapes_of(const Random &op);

// Gives one element of an output in f64, with its bound. It knows nothing of strides, and `operands` must
// outlive it. Convolutions and pads are sums of products, and reference.h has those.
using Estimator = std::function<Estimate(std::span<const int64_t> index)>;

// `output` is 1 for an op's second output, and else 0.
Estimator estimator(const Attention &op, const Operands &operands, int output);
Estimator estimator(const Elementwise &op, const Operands &operands, int output);
Estimator estimator(const Reduce &op, const Operands &operands, int output);
Estimator estimator(const Pool &op, const Operands &operands, int output);
Estimator estimator(const GridSample &op, const Operands &operands, int output);
Estimator estimator(const Resample &op, const Operands &operands, int output);
Estimator estimator(const Recurrent &op, const Operands &operands, int output);
Estimator estimator(const Take &op, const Operands &operands, int output);
Estimator estimator(const Put &op, const Operands &operands, int output);
Estimator estimator(const TopK &op, const Operands &operands, int output);
Estimator estimator(const NonZero &op, const Operands &operands, int output);
Estimator estimator(const Suppress &op, const Operands &operands, int output);
Estimator estimator(const Range &op, const Operands &operands, int output);
Estimator estimator(const CumSum &op, const Operands &operands, int output);
Estimator estimator(const Random &op, const Operands &operands, int output);

// An op that takes only some values, such as indices within an axis, makes those of any others.
inline void bring_into_range(const Op & /*op*/, Operands & /*operands*/) {}
void bring_into_range(const Convolution &op, Operands &operands);
void bring_into_range(const Indexing &op, Operands &operands);
void bring_into_range(const Suppress &op, Operands &operands);

// Each gives a blank op its keys. It has a type and a layout already, and the result need not be valid.
void draw(Convolution &op, Dice &dice, const DrawLimits &limits);
void draw(Pad &op, Dice &dice, const DrawLimits &limits);
void draw(Attention &op, Dice &dice, const DrawLimits &limits);
void draw(Elementwise &op, Dice &dice, const DrawLimits &limits);
void draw(Reduce &op, Dice &dice, const DrawLimits &limits);
void draw(Pool &op, Dice &dice, const DrawLimits &limits);
void draw(GridSample &op, Dice &dice, const DrawLimits &limits);
void draw(Resample &op, Dice &dice, const DrawLimits &limits);
void draw(Recurrent &op, Dice &dice, const DrawLimits &limits);
void draw(Take &op, Dice &dice, const DrawLimits &limits);
void draw(Put &op, Dice &dice, const DrawLimits &limits);
void draw(TopK &op, Dice &dice, const DrawLimits &limits);
void draw(NonZero &op, Dice &dice, const DrawLimits &limits);
void draw(Suppress &op, Dice &dice, const DrawLimits &limits);
void draw(Range &op, Dice &dice, const DrawLimits &limits);
void draw(CumSum &op, Dice &dice, const DrawLimits &limits);
void draw(Random &op, Dice &dice, const DrawLimits &limits);

}  // namespace tilewright
