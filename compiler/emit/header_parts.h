// What the headers of kernels and of networks have in common.
#pragma once

#include <string>
#include <string_view>

#include "problem/data_type.h"

namespace tilewright {

std::string_view c_element(DataType type);

// Defines FUNCTION_PARAMETER_ELEMENTS, on a line of its own.
std::string elements_macro(std::string_view function, std::string parameter, int64_t elements);

// Puts the declarations inside an include guard and `extern "C"`, after the runtime's types.
std::string whole_header(std::string_view library, std::string_view declarations);

}  // namespace tilewright
