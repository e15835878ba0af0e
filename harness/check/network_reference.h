// A graph as it was read, run in plain loops and f64. It has been through no pass, and knows of no layout.
#pragma once

#include "network/graph.h"

namespace tilewright {

// The elements are row-major.
struct ExactTensor {
    Shape shape;
    std::vector<double> values;
};

// Gives the outputs. `fields` has a value for each of the shape struct's. With `noise`, each element of a
// convolution's result, and of what is quantised, is moved by about that share of itself, which shows how
// much a network magnifies rounding.
std::vector<ExactTensor> run_exactly(const network::Graph &graph, const Shape &fields,
                                     const std::vector<network::Array> &inputs, double noise = 0);

// These problems have no `?`. The source is already upsampled, and the bias may be null.
ExactTensor convolve_exactly(const Convolution &problem, const ExactTensor &source, const ExactTensor &weight,
                             const ExactTensor *bias);

ExactTensor exact_input_gradient(const Convolution &problem, const ExactTensor &grad_output,
                                 const ExactTensor &weight);
ExactTensor exact_weight_gradient(const Convolution &problem, const ExactTensor &input,
                                  const ExactTensor &grad_output);

// The index that a padded position copies, or -1 for the constant. Position 0 is the first that is not
// padding.
int64_t padded_source(int64_t position, int64_t extent, PadMode mode);

}  // namespace tilewright
