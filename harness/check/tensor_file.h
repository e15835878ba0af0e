// Tensors in files: NumPy's `.npy`, or raw little-endian elements under any other name. A file holds a tensor
// as the kernel sees it, so its shape is the stored one: NHWC for `channels_last`, NC1HWC0 for `ascend`.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "harness/check/storage.h"

namespace tilewright {

// Row-major and little-endian, whatever the file was.
struct NpyArray {
    Shape shape;
    DataType type = DataType::f32;  // Any 16-bit words stand for bf16, which NumPy lacks.
    std::string bytes;
};

// `expected` says, for a refusal, which types would do.
NpyArray parse_npy(std::string_view file, std::string_view expected = "f32, f16 or bf16");
std::string npy_bytes(const NpyArray &array);

bool is_npy(const std::filesystem::path &path);

// Refuses a file of another shape, type or length, and names both.
Tensor read_tensor(const std::filesystem::path &path, const Storage &storage);

// What a file called `path` would hold.
std::string tensor_file_bytes(const std::filesystem::path &path, const Tensor &tensor,
                              const Storage &storage);

}  // namespace tilewright
