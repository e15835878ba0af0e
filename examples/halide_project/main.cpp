#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <HalideBuffer.h>

#include "back.h"
#include "edges.h"
#include "mix.h"

namespace {

using Halide::Runtime::Buffer;

// With gradients and weights of 1, each element counts the windows that cover it, times the 64 output
// channels.
bool run_backprop_input() {
    Buffer<float> grad_output(27, 27, 64, 1);
    Buffer<float> weight(3, 3, 64, 64);
    Buffer<float> grad_input(56, 56, 64, 1);
    if (back(grad_output.fill(1), weight.fill(1), grad_input) != 0) {
        return false;
    }
    std::printf("the gradient's first row starts %g %g %g and ends %g\n", grad_input(0, 0, 0, 0),
                grad_input(1, 0, 0, 0), grad_input(2, 0, 0, 0), grad_input(55, 0, 0, 0));
    return true;
}

// The image steps from black to white. One filter takes the difference along x, and `mix` doubles that
// channel.
bool find_edges() {
    Buffer<uint8_t> image(64, 48);
    image.for_each_element([&](int x, int y) { image(x, y) = x < 20 ? 0 : 255; });
    Buffer<float> filters(3, 3, 1, 8);
    filters.fill(0);
    filters(0, 1, 0, 5) = -1;
    filters(1, 1, 0, 5) = 1;

    Buffer<float> mixing(3, 3, 8, 1);
    mixing.fill(0);
    mixing(1, 1, 5, 0) = -2;
    const std::unique_ptr<void, void (*)(void *)> packed(
        std::aligned_alloc(TW_PACKED_ALIGNMENT, mix_packed_size()), std::free);
    Buffer<float> found(64, 48);
    if (mix_pack(mixing.data(), nullptr, packed.get(), nullptr) != TW_OK ||
        edges(image, filters, packed.get(), found) != 0) {
        return false;
    }
    for (int x = 0; x < found.width(); ++x) {
        if (found(x, 30) > 0.01F) {
            std::printf("an edge of %.2f at x = %d\n", found(x, 30), x);
        }
    }
    return true;
}

}  // namespace

int main() {
    return run_backprop_input() && find_edges() ? EXIT_SUCCESS : EXIT_FAILURE;
}
