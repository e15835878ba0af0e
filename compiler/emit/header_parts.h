// What the headers of kernels and of networks have in common.
#pragma once

#include <string>
#include <string_view>

#include "problem/data_type.h"

namespace tilewright {

std::string_view c_element(DataType type);

// The first gives FUNCTION_PARAMETER. The second defines FUNCTION_PARAMETER_ELEMENTS, on a line of its own.
std::string macro_name(std::string_view function, std::string parameter);
std::string elements_macro(std::string_view function, const std::string &parameter, int64_t elements);

// A string literal that holds exactly these bytes, whatever they are, in any dialect of C.
std::string c_string(std::string_view bytes);

// Every library has a function that gives the words for a status.
std::string status_function(std::string_view library);
std::string status_function_source(std::string_view library);

// Puts the declarations inside an include guard and `extern "C"`, after the runtime's types, and adds that of
// the `status_function`.
std::string whole_header(std::string_view library, std::string_view declarations);

}  // namespace tilewright
