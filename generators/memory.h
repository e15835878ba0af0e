// Joins a definition's logical coordinates to buffers, whose axes are in the order of memory, innermost
// first:
//
//   channels_first   (x, y, z, c, n)
//   channels_last    (c, x, y, z, n)
//   ascend           (c % C0, x, y, c / C0, z, n)
//
// A weight is (x, y, z, second axis, first axis), or else one flat axis, as it always is with
// `layout=ascend`.
#pragma once

#include <Halide.h>

#include "generators/coordinates.h"
#include "problem/layout.h"

namespace tilewright {

// These read a buffer in logical coordinates. A schedule may round its loops up, so they clamp every index.
Halide::Func tensor_in(const Halide::Func &buffer, const Sizes &shape, Layout layout, DataType type);
Halide::Func weight_in(const Halide::Func &buffer, const Convolution &problem);
Halide::Func by_channel_in(const Halide::Func &buffer, const Convolution &problem);  // Such as the bias.

// These give the Func that fills a buffer. It keeps the names of the tensor's variables, and it is the tensor
// itself if the two have the same axes. Lanes of an Ascend layout that hold no element get zeros.
Halide::Func stored_tensor(const Halide::Func &tensor, const Sizes &shape, Layout layout, DataType type);
Halide::Func stored_weight(const Halide::Func &weight, const Convolution &problem);

}  // namespace tilewright
