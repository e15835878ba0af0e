// The passes that turn a model's graph into one whose every node is a view or a kernel.
#pragma once

#include <functional>
#include <string_view>

#include "network/program.h"

namespace tilewright::network {

// Drops multiplications by one and additions of zero, and shares what is computed twice.
void simplify(Graph &graph);

// Makes one op of a product, steps on its result, their softmax, and the product of that with some values.
void find_attention(Graph &graph);

// Turns each product of matrices that is left into a convolution.
void spell_out_products(Graph &graph);

// Moves transposes from before elementwise steps to after them, where they may cancel. That leaves the steps
// next to the convolution, in a model that keeps its channels last.
void sink_transposes(Graph &graph);

// Finds what exporters spell out: layer, group and RMS norms, SiLU, GELU, ReLU6 and a square. A weight's
// value counts here, since exporters store these patterns' numbers as weights. It runs twice, because sinking
// transposes takes a norm apart, and brings the other patterns together.
void recognise(Graph &graph);

// Folds per-channel scales and shifts, and so batch norms, into weights; and pads into convolutions.
void fold_into_convolutions(Graph &graph);

// Lets views, concatenations, pools and resizes read bytes in the place of dequantised values, and drops
// each `quantise` that only undoes a `dequantise`.
void keep_bytes(Graph &graph);

// Makes a quantised convolution of each whose input and weights are dequantised, and notes why any other is
// not one.
void find_integer_convolutions(Graph &graph);

// Lets layer norms and group norms read bytes too.
void normalise_bytes(Graph &graph);

// Turns the nodes that quantise and dequantise into steps, or into constants that are stored as bytes.
void spell_out_quantisers(Graph &graph);

// Gives a `weight_range` to each quantised convolution whose weights have 7 bits, which AVX2 multiplies
// faster.
void find_reduced_ranges(Graph &graph);

// Drops the steps of quantising that a store does anyway, and folds a division into the factor before it. No
// steps may be joined after this.
void shorten_requantising(Graph &graph);

// Joins steps into chains, and gives each chain to the convolution or the resize before it, if that can take
// it. A chain ends at a tensor of bytes.
void fuse_results(Graph &graph);

// A norm or a softmax becomes a reduction and then steps. A convolution takes the moments for a group norm
// itself.
void spell_out_norms(Graph &graph);

// Joins chains across tensors of bytes too. This comes later, so that where a kernel cannot take all the
// steps, it is bytes that it stores.
void fuse_across_bytes(Graph &graph);

// Gives a chain, or an upsampling, to the convolutions that read it, where that costs less than a pass of its
// own.
void fuse_inputs(Graph &graph);

// It is called with the graph as it was read, and again after each pass.
using GraphObserver = std::function<void(std::string_view pass, const Graph &)>;

// Runs the passes, and lowers what they leave.
Program compile(Graph graph, const GraphObserver &observe = {}, const Cutting &cutting = {});

}  // namespace tilewright::network
