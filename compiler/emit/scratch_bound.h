// How much scratch a lowered pipeline can ask for. A network's workspace must be sure of that, so it is read
// from the code, and not from the plan.
#pragma once

#include <optional>
#include <string>

#include "problem/size.h"

namespace Halide {
class Module;
}

namespace tilewright {

// The most bytes that one thread holds at once. `sizes` are the values of the pipeline's size parameters.
// Empty if an allocation's size has a form that this cannot follow.
std::optional<Size> scratch_bound(const Halide::Module &module, const Sizes &sizes);

// A kernel's files include SYMBOL.scratch for each pipeline, which defines the C function SYMBOL_scratch.
inline constexpr const char *scratch_suffix = ".scratch";
std::string scratch_text(const std::string &symbol, Size bytes);

// SYMBOL.most_scratch defines SYMBOL_most_scratch, which takes the least and the most of each field in turn,
// and gives a bound for all the shapes between them.
inline constexpr const char *most_scratch_suffix = ".most_scratch";
std::string most_scratch_text(const std::string &symbol, Size bytes);

}  // namespace tilewright
