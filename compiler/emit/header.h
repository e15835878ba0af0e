// Writes a library's C header.
#pragma once

#include <span>
#include <string>

#include "compiler/emit/kernel.h"

namespace tilewright {

struct Prototypes {
    std::string output_shape, packed_size, pack, compute;

    explicit Prototypes(const Kernel &kernel);
};

std::string header_text(std::string_view library, std::span<const Kernel> kernels);

}  // namespace tilewright
