#include "harness/check/tensor_file.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "problem/text.h"
#include "problem/vocabulary.h"
#include "support/integers.h"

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

DataType type_of(std::string_view descr, std::string_view expected) {
    const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
    if (code == "u2" || code == "i2" || code == "V2") {
        return DataType::bf16;
    }
    if (code != "f4" && code != "f2") {
        refuse("holds {}'{}', but {} is expected", code == "f8" ? "float64 " : "", excerpt(descr), expected);
    }
    return code == "f4" ? DataType::f32 : DataType::f16;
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

std::string stored_bytes(const std::filesystem::path &path, std::string file, const Storage &storage) {
    const std::string_view type = word_for(storage.type(), dtype_words);
    if (!is_npy(path) && !file.starts_with(magic)) {
        if (file.size() != storage.bytes()) {
            refuse("has {} bytes, but {} {} takes {}", file.size(), shape_text(storage.stored_shape()), type,
                   storage.bytes());
        }
        return file;
    }
    NpyArray array = parse_npy(file, type);
    if (array.type != storage.type()) {
        refuse("holds {}, but {} is expected",
               array.type == DataType::bf16 ? "16-bit words (bf16)" : word_for(array.type, dtype_words),
               type);
    }
    if (array.shape != storage.stored_shape()) {
        refuse("has the shape {}, but {} is expected{}", array.shape.empty() ? "()" : shape_text(array.shape),
               shape_text(storage.stored_shape()),
               array.shape == storage.shape() ? "; 'tilewright convert' changes a file's layout" : "");
    }
    return std::move(array.bytes);
}

}  // namespace

NpyArray parse_npy(std::string_view file, std::string_view expected) {
    if (!file.starts_with(magic)) {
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

    NpyArray array{shape_of(header_value(header, "shape")), type_of(descr, expected), {}};
    const int64_t element = element_bytes(array.type);
    const int64_t data_bytes = saturating_product({saturating_product(array.shape), element});
    if (std::ssize(file) != data_bytes) {
        refuse("has {} bytes of data, but its shape {} takes {}", file.size(), shape_text(array.shape),
               data_bytes);
    }
    array.bytes = order == "True" ? from_column_major(file, array.shape, element) : std::string(file);
    for (auto at = array.bytes.begin(); descr.starts_with('>') && at != array.bytes.end(); at += element) {
        std::reverse(at, at + element);
    }
    return array;
}

std::string npy_bytes(const NpyArray &array) {
    const std::string_view descr = array.type == DataType::f32   ? "<f4"
                                   : array.type == DataType::f16 ? "<f2"
                                                                 : "<u2";
    std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}", descr,
                                     fmt::join(array.shape, ", "));
    const size_t preamble = magic.size() + 4;
    header.append(header_alignment - 1 - (preamble + header.size()) % header_alignment, ' ');
    header += '\n';
    const std::string version_and_length = {1, 0, static_cast<char>(header.size() % 256),
                                            static_cast<char>(header.size() / 256)};
    return std::string(magic) + version_and_length + header + array.bytes;
}

bool is_npy(const std::filesystem::path &path) {
    return lowercase(path.extension().string()) == ".npy";
}

Tensor read_tensor(const std::filesystem::path &path, const Storage &storage) {
    std::string file = read_file(path);
    const std::string bytes =
        refusing_at(printable(path.string()), [&] { return stored_bytes(path, std::move(file), storage); });
    return storage.load(std::as_bytes(std::span(bytes)));
}

std::string tensor_file_bytes(const std::filesystem::path &path, const Tensor &tensor,
                              const Storage &storage) {
    NpyArray array{storage.stored_shape(), storage.type(), std::string(storage.bytes(), '\0')};
    storage.store(tensor, std::as_writable_bytes(std::span(array.bytes)));
    return is_npy(path) ? npy_bytes(array) : array.bytes;
}

}  // namespace tilewright
