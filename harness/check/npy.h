// NumPy's `.npy` format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "problem/problem.h"

namespace tilewright {

// An element's type, as NumPy's headers spell it: "f4" is {'f', 4}.
struct NpyType {
    char kind = 'f';
    int64_t bytes = 4;

    bool operator==(const NpyType &) const = default;
};

// NumPy lacks bf16, so its bits are written as 16-bit words.
NpyType npy_type(DataType type);

// Which of our types the elements can be taken for, bit for bit.
std::optional<DataType> type_of_bits(NpyType type);

// The elements are row-major and little-endian, whatever the file's were.
struct NpyArray {
    Shape shape;
    NpyType type;
    std::string bytes;

    double number_at(int64_t flat) const;
};

bool starts_as_npy(std::string_view file);

// Refuses an array of anything but real numbers or booleans.
NpyArray parse_npy(std::string_view file);
std::string npy_bytes(const NpyArray &array);

}  // namespace tilewright
