#include "harness/check/npy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include <fmt/ranges.h>

#include "harness/check/tensor.h"
#include "problem/narrow_float.h"
#include "problem/text.h"
#include "support/integers.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t header_alignment = 64;
constexpr size_t most_axes = 32;

// Removes the first `count` bytes from `file`, and returns them.
std::string_view take(std::string_view &file, size_t count) {
    if (file.size() < count) {
        refuse("the .npy header is cut short");
    }
    const std::string_view taken = file.substr(0, count);
    file.remove_prefix(count);
    return taken;
}

// The header is a Python dict. Gives the text of a value: a string's, a tuple's, or one word.
std::string_view header_value(std::string_view header, std::string_view key) {
    const size_t at =
        std::min(header.find(fmt::format("'{}'", key)), header.find(fmt::format("\"{}\"", key)));
    const size_t colon = header.find(':', at);
    const std::string_view rest = colon == std::string_view::npos ? "" : trimmed(header.substr(colon + 1));
    if (rest.empty()) {
        refuse("the .npy header has no '{}'", key);
    }
    if (rest.front() == '(' || rest.front() == '\'' || rest.front() == '"') {
        return trimmed(rest.substr(1, rest.find(rest.front() == '(' ? ')' : rest.front(), 1) - 1));
    }
    return trimmed(rest.substr(0, rest.find_first_of(",}")));
}

// Names a type that we do not read as NumPy's users would.
std::string foreign_type_name(std::string_view code) {
    const std::map<std::string_view, std::string_view> by_start = {
        {"c8", "complex64"},   {"c16", "complex128"}, {"c32", "clongdouble"}, {"f12", "longdouble"},
        {"f16", "longdouble"}, {"M", "datetime64"},   {"m", "timedelta64"},   {"O", "Python objects"},
        {"S", "byte strings"}, {"U", "strings"},      {"V", "raw bytes"},     {"[", "a structured array"}};
    for (const auto &[start, name] : by_start) {
        if (code.starts_with(start)) {
            return std::string(name);
        }
    }
    return fmt::format("the unknown type '{}'", excerpt(code));
}

NpyType type_of(std::string_view descr) {
    constexpr auto known = std::to_array<std::string_view>(
        {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1", "V2"});
    const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
    if (std::ranges::find(known, code) == known.end()) {
        refuse("holds {}; save it as float16, float32, float64, integers or bool", foreign_type_name(code));
    }
    return {code[0], code[1] - '0'};
}

Shape shape_of(std::string_view tuple) {
    std::string digits(tuple);
    std::erase(digits, 'L');  // Python 2 wrote its long integers so.
    const Shape shape =
        digits.empty() ? Shape{} : refusing_at("the .npy shape", [&] { return parse_integers(digits); });
    if (shape.size() > most_axes || std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
        refuse("the .npy shape ({}) is impossible", excerpt(tuple));
    }
    return shape;
}

std::string from_column_major(std::string_view bytes, const Shape &shape, size_t element) {
    std::string moved;
    moved.reserve(bytes.size());
    for (std::vector<int64_t> index(shape.size()); moved.size() < bytes.size(); advance(index, shape)) {
        size_t offset = 0;
        for (size_t axis = shape.size(); axis-- > 0;) {
            offset = offset * shape[axis] + index[axis];
        }
        moved += bytes.substr(offset * element, element);
    }
    return moved;
}

}  // namespace

NpyType npy_type(DataType type) {
    if (!is_floating(type)) {
        return {type == DataType::boolean ? 'b' : type == DataType::u8 ? 'u' : 'i', element_bytes(type)};
    }
    return {type == DataType::bf16 ? 'u' : 'f', element_bytes(type)};
}

std::optional<DataType> type_of_bits(NpyType type) {
    if (type.bytes == 2) {
        return type.kind == 'f' ? DataType::f16 : DataType::bf16;
    }
    return type == npy_type(DataType::f32) ? std::optional(DataType::f32) : std::nullopt;
}

double NpyArray::number_at(int64_t flat) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[flat * type.bytes], type.bytes);
    const int64_t unused_bits = 64 - 8 * type.bytes;
    switch (type.kind) {
    case 'b': return bits != 0 ? 1 : 0;
    case 'u': return static_cast<double>(bits);
    case 'i': return static_cast<double>(static_cast<int64_t>(bits << unused_bits) >> unused_bits);
    default: break;
    }
    const std::optional<DataType> ours = type_of_bits(type);
    return ours ? from_bits(static_cast<uint32_t>(bits), *ours) : std::bit_cast<double>(bits);
}

bool starts_as_npy(std::string_view file) {
    return file.starts_with(magic);
}

NpyArray parse_npy(std::string_view file) {
    if (!starts_as_npy(file)) {
        refuse("is not a .npy file");
    }
    const int version = static_cast<unsigned char>(take(file, magic.size() + 2)[magic.size()]);
    if (version < 1 || version > 3) {
        refuse("is a .npy file of version {}; versions 1 to 3 are known", version);
    }
    size_t header_bytes = 0;
    const std::string_view length = take(file, version == 1 ? 2 : 4);
    for (size_t i = length.size(); i-- > 0;) {
        header_bytes = header_bytes << 8 | static_cast<unsigned char>(length[i]);
    }
    const std::string_view header = take(file, header_bytes);
    const std::string_view descr = header_value(header, "descr");
    const std::string_view order = header_value(header, "fortran_order");
    if (order != "True" && order != "False") {
        refuse("the .npy header's fortran_order is '{}'", excerpt(order));
    }

    NpyArray array{shape_of(header_value(header, "shape")), type_of(descr), {}};
    const int64_t element = array.type.bytes;
    const int64_t data_bytes = saturating_product({saturating_product(array.shape), element});
    if (std::ssize(file) != data_bytes) {
        refuse("has {} bytes of data, but its shape {} takes {}", file.size(),
               excerpt(shape_text(array.shape)), data_bytes);
    }
    array.bytes = order == "True" ? from_column_major(file, array.shape, element) : std::string(file);
    for (auto at = array.bytes.begin(); descr.starts_with('>') && at != array.bytes.end(); at += element) {
        std::reverse(at, at + element);
    }
    return array;
}

std::string npy_bytes(const NpyArray &array) {
    std::string header =
        fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{}), }}", array.type.kind,
                    array.type.bytes, fmt::join(array.shape, ", "), array.shape.empty() ? "" : ",");
    const size_t preamble = magic.size() + 4;
    header.append(header_alignment - 1 - (preamble + header.size()) % header_alignment, ' ');
    header += '\n';
    const std::string version_and_length = {1, 0, static_cast<char>(header.size() % 256),
                                            static_cast<char>(header.size() / 256)};
    return std::string(magic) + version_and_length + header + array.bytes;
}

}  // namespace tilewright
