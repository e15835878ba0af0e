// The C text of a library. Nothing of the user's reaches it but names that were checked here, and numbers.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/kernel.h"

namespace tilewright {

// Refuses a name that a C or C++ program could not declare, or that would replace part of the C library.
void check_kernel_name(std::string_view name);

// The functions that a library exports.
class SymbolTable {
public:
    // Refuses a bad name, and kernels whose functions would collide, such as `a` and `a_pack`.
    void add(const Kernel &kernel);
    std::vector<std::string> symbols() const;

private:
    std::map<std::string, std::string> kernel_of_symbol_;
};

std::string header_text(std::string_view library, std::span<const Kernel> kernels);

// Defines the header's functions, which it includes as `header_file`.
std::string wrapper_text(std::string_view header_file, std::span<const Kernel> kernels);

}  // namespace tilewright
