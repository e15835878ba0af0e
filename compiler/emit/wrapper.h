// The C between a library's header and its pipelines: it checks a shape, picks a variant, and works out
// sizes.
#pragma once

#include <span>
#include <string>

#include "compiler/emit/kernel.h"

namespace tilewright {

// Defines SYMBOL_call, which hands a pipeline its `sizes`.
std::string caller_text(const std::string &symbol, const Sizes &sizes, bool has_second_output);

// Defines the header's functions, which it includes as `header_file`. `callers` has every pipeline's.
std::string wrapper_text(std::string_view header_file, std::string_view callers,
                         std::span<const Kernel> kernels);

}  // namespace tilewright
