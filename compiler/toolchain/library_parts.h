#pragma once

#include <string>
#include <vector>

#include "compiler/cache/bundle.h"

namespace tilewright {

inline constexpr const char *interface_file = "interface.h";
inline constexpr const char *wrapper_file = "wrapper.c";

// All that goes into a library, beside the runtime.
struct LibraryParts {
    std::string name;
    std::string interface, wrapper;  // The texts of those two files.
    Bundle objects;                  // Each pipeline's.
    Bundle llvm_assembly;            // For the web, the same pipelines once more.
    std::vector<std::string> exported;
};

}  // namespace tilewright
