// The pipelines of the two WebAssembly modules. The relaxed ones are compiled once more, with fused
// multiply-adds.
#pragma once

#include "compiler/toolchain/toolchain.h"

namespace tilewright {

// Each leaves an object for each pipeline in the toolchain's folder, and returns their names.
std::vector<std::string> plain_objects(const Toolchain &toolchain, const LibraryParts &parts);
std::vector<std::string> relaxed_objects(const Toolchain &toolchain, const LibraryParts &parts, int jobs);

}  // namespace tilewright
