// Tensors in files: NumPy's `.npy`, or raw little-endian elements under any other name. A file holds a tensor
// as the kernel sees it, so its shape is the stored one: NHWC for `channels_last`, NC1HWC0 for `ascend`.
#pragma once

#include <filesystem>
#include <variant>

#include "harness/check/npy.h"
#include "harness/check/storage.h"

namespace tilewright {

// A NumPy array, or the bytes of a raw file.
using TensorFile = std::variant<NpyArray, std::string>;

// Refuses a NumPy archive or a PyTorch file, and says how to get a tensor out of it.
TensorFile read_tensor_file(const std::filesystem::path &path);

// What becomes of a finite number that the tensor's type cannot hold.
enum class Overflow { is_refused, is_infinite };

// Rounds a NumPy array's numbers to the storage's type. Refuses a file of another shape or length, and names
// both.
Tensor read_tensor(const std::filesystem::path &path, const Storage &storage,
                   Overflow overflow = Overflow::is_refused);

// What a file called `path` would hold.
std::string tensor_file_bytes(const std::filesystem::path &path, const Tensor &tensor,
                              const Storage &storage);

}  // namespace tilewright
