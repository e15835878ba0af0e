// Compiles pipelines for WebAssembly once more, with fused multiply-adds.
#pragma once

#include "compiler/toolchain/toolchain.h"

namespace tilewright {

// Leaves an object for each pipeline in the toolchain's folder, and returns their names.
std::vector<std::string> relaxed_objects(const Toolchain &toolchain, const LibraryParts &parts, int jobs);

}  // namespace tilewright
