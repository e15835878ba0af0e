// Writes the C code between a library's header and its pipelines. That code checks a shape, picks a variant
// for the CPU, and works out the pipelines' sizes.
#pragma once

#include <span>
#include <string>

#include "compiler/emit/kernel.h"

namespace tilewright {

// Defines SYMBOL_call, which hands a pipeline its `sizes`.
std::string caller_text(const std::string &symbol, const Sizes &sizes, size_t output_count);

// Defines the functions of the header, which it includes as `header_file`. `callers` is the `caller_text` of
// every pipeline.
std::string wrapper_text(std::string_view header_file, std::string_view callers,
                         std::span<const Kernel> kernels);

}  // namespace tilewright
