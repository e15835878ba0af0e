#include "compiler/toolchain/wasm_code.h"

#include <gtest/gtest.h>

namespace tilewright {
namespace {

// An object whose code section has one function, with no locals.
std::string object_with(std::initializer_list<int> code) {
    const auto bytes = static_cast<int>(code.size()) + 1;
    const std::initializer_list<int> start = {0, 'a', 's', 'm', 1, 0, 0, 0, 10, bytes + 2, 1, bytes, 0};
    return std::string(start.begin(), start.end()) + std::string(code.begin(), code.end());
}

constexpr int nop = 0x01, end = 0x0b, load = 0x28, store = 0x36, constant = 0x41, add = 0x6a, simd = 0xfd;

TEST(WasmCode, MovesAConstantIntoTheLoadThatFollowsIt) {
    EXPECT_EQ(mended_wasm(object_with({constant, 48, add, load, 2, 4, end})),
              object_with({nop, nop, nop, load, 2, 52, end}));
    // 384 + 16, for a load that broadcasts.
    EXPECT_EQ(mended_wasm(object_with({constant, 0x80, 3, add, simd, 9, 2, 16, end})),
              object_with({nop, nop, nop, simd, 9, 2, 0x90, 3, end}));
}

TEST(WasmCode, LeavesAConstantThatMayWrapOrMoveOrIsNoAddress) {
    for (const std::string &object : {
             object_with({constant, 0x70, add, load, 2, 0, end}),                       // -16.
             object_with({constant, 0x81, 0x80, 0xc0, 0, add, load, 2, 0, end}),        // 2^20 + 1.
             object_with({constant, 0x90, 0x80, 0x80, 0x80, 0, add, load, 2, 0, end}),  // The linker's.
             object_with({constant, 16, add, load, 2, 0x80, 0x80, 0x80, 0x80, 0, end}),
             object_with({constant, 16, add, store, 2, 0, end}),
             object_with({constant, 16, add, end}),
         }) {
        EXPECT_EQ(mended_wasm(object), object);
    }
}

TEST(WasmCode, LeavesNoRelaxedInstructionButAMultiplyAdd) {
    const std::string multiply_add = object_with({simd, 0x85, 2, end});
    EXPECT_EQ(mended_wasm(multiply_add), multiply_add);
    EXPECT_EQ(mended_wasm(object_with({simd, 0x8d, 2, end})),
              object_with({simd, 0xea, 1, end}));                             // A minimum.
    EXPECT_EQ(mended_wasm(object_with({simd, 0x80, 2, end})), std::nullopt);  // A swizzle.
}

}  // namespace
}  // namespace tilewright
