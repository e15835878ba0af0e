// Checks the names of kernels. These names, and numbers, are the only input of the user's that becomes C
// code. A problem's canonical text, and the names of tensors, which the reader restricts, appear only in
// comments.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/emit/kernel.h"

namespace tilewright {

// Refuses a name that a C or C++ program could not declare, or that would replace part of the C library.
void check_kernel_name(std::string_view name);

// The functions that a library's header declares.
class SymbolTable {
public:
    // Refuses a bad name, and kernels whose functions would collide, such as `a` and `a_pack`.
    void add(const Kernel &kernel);
    const std::vector<std::string> &functions() const { return functions_; }

private:
    std::map<std::string, std::string> kernel_of_symbol_;
    std::vector<std::string> functions_;
};

}  // namespace tilewright
