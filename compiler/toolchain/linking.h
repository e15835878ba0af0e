// Joins a library's pipelines, its wrapper and the runtime, in the way of each object format.
#pragma once

#include "compiler/toolchain/toolchain.h"

namespace tilewright {

// An ELF library is made from one object of this name, in which every symbol but the exported is local.
inline constexpr const char *whole_object_file = "kernels.o";

// Each returns the names of the files that it leaves in the toolchain's folder, with the library first. Only
// the exported functions can be seen from outside.
std::vector<std::string> link_static_library(const Toolchain &toolchain, const LibraryParts &parts);
std::vector<std::string> link_shared_library(const Toolchain &toolchain, const LibraryParts &parts);

// The second module uses relaxed SIMD. Both export what runtime/web/instance.mjs needs too.
std::vector<std::string> link_wasm_modules(const Toolchain &toolchain, const LibraryParts &parts, int jobs);

// The text of a .def file, which lists a DLL's exports.
std::string module_definition(const LibraryParts &parts);

}  // namespace tilewright
