// The definition of a convolution or a pad, as a pipeline from buffers to buffers. memory.h gives the order
// of their axes.
#pragma once

#include <optional>
#include <vector>

#include "generators/definitions.h"

namespace tilewright {

struct Definition {
    std::optional<SumOfProducts> stages;  // A pad and its gradient have none.
    std::vector<Halide::Func> outputs;    // One for each buffer that is written.
};

// `inputs` are the buffers that the op reads, in the order of its C functions' parameters, with
// those of NAME_pack() in place of the packed weights. A bias that it lacks is left out.
Definition define_on_buffers(const Convolution &problem, const std::vector<Halide::Func> &inputs);
Definition define_on_buffers(const Pad &problem, const std::vector<Halide::Func> &inputs);

// The second output of a `conv_grad_weight` with a bias, on its own.
Halide::Func grad_bias_on_buffer(const Convolution &problem, const Halide::Func &grad_output);

// The second output of a convolution with `moments`, from the buffer of its first.
Halide::Func moments_on_buffer(const Convolution &problem, const Halide::Func &output);

}  // namespace tilewright
