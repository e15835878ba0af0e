// Mends the instructions that LLVM chose, in a WebAssembly object. That is done in the object, since LLVM
// cannot read all of the assembly that it writes. Nothing moves, so its relocations still hold.
#pragma once

#include <optional>
#include <string>

namespace tilewright {

// Mended code must be linked so that it reads no address below this.
inline constexpr int lowest_wasm_address = 1 << 20;

// Returns nothing if a relaxed instruction other than a multiply-add would be left.
std::optional<std::string> mended_wasm(std::string object);

}  // namespace tilewright
