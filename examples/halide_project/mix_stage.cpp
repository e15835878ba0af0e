// Lets a Halide pipeline call the tuned kernel `mix` as an extern stage.
#include <HalideRuntime.h>

#include "mix.h"

// Halide first calls a stage with no memory, to ask which part of its input it needs. It then allocates that
// part densely, with x innermost, which is the kernel's `channels_first`.
extern "C" int mix_stage(halide_buffer_t *input, const void *packed, halide_buffer_t *output) {
    if (input->is_bounds_query()) {
        const int extents[] = {64, 48, 8, 1};
        for (int axis = 0; axis < input->dimensions; ++axis) {
            input->dim[axis].min = 0;
            input->dim[axis].extent = extents[axis];
        }
        return 0;
    }
    return mix(reinterpret_cast<const float *>(input->host), packed, reinterpret_cast<float *>(output->host),
               nullptr);
}
