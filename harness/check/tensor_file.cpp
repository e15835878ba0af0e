#include "harness/check/tensor_file.h"

#include <cmath>
#include <cstring>

#include <fmt/ranges.h>

#include "harness/check/estimate.h"
#include "problem/narrow_float.h"
#include "problem/text.h"
#include "problem/vocabulary.h"
#include "support/input.h"

namespace tilewright {
namespace {

bool has_extension(const std::filesystem::path &path, std::string_view extension) {
    return lowercase(path.extension().string()) == extension;
}

// Both are zip files, whose first member's name comes early. PyTorch before 1.6 wrote a pickle instead, whose
// mark is too short to tell it from raw numbers without the file's name.
void refuse_containers(const std::filesystem::path &path, std::string_view file) {
    constexpr size_t first_name_bytes = 512;
    const bool is_zip = file.starts_with("PK\x03\x04");
    const bool is_named_so =
        has_extension(path, ".pt") || has_extension(path, ".pth") || has_extension(path, ".npy");
    if (is_zip ? file.substr(0, first_name_bytes).find(".pkl") != std::string_view::npos
               : is_named_so && file.starts_with("\x80\x02")) {
        refuse("is a PyTorch file; save its tensor with numpy.save(name, tensor.numpy(force=True))");
    }
    if (is_zip) {
        refuse("is an archive of arrays (.npz); unzip it, or save one array with numpy.save");
    }
}

std::string rounded_bytes(const NpyArray &array, DataType type, Overflow overflow) {
    const int64_t count = std::ssize(array.bytes) / array.type.bytes;
    const int64_t element = element_bytes(type);
    std::string bytes(count * element, '\0');
    for (int64_t flat = 0; flat < count; ++flat) {
        const double number = array.number_at(flat);
        const double rounded = stored_value(number, type);
        if (!is_floating(type) && rounded != number) {
            refuse("element [{}] is {}, which is not a value of {} that f32 can hold",
                   fmt::join(unflatten(flat, array.shape), ", "), number, word_for(type, dtype_words));
        }
        if (overflow == Overflow::is_refused && std::isinf(rounded) && !std::isinf(number)) {
            refuse("element [{}] is {}, but {} holds no more than {:.6g}",
                   fmt::join(unflatten(flat, array.shape), ", "), number, word_for(type, dtype_words),
                   largest_value(type));
        }
        const uint64_t bits = element_bits(rounded, type);
        std::memcpy(&bytes[flat * element], &bits, element);
    }
    return bytes;
}

std::string stored_bytes(TensorFile file, const Storage &storage, Overflow overflow) {
    if (std::string *raw = std::get_if<std::string>(&file)) {
        if (raw->size() != storage.bytes()) {
            refuse("has {} bytes, but {} {} takes {}", raw->size(), shape_text(storage.stored_shape()),
                   word_for(storage.type(), dtype_words), storage.bytes());
        }
        return std::move(*raw);
    }
    NpyArray &array = std::get<NpyArray>(file);
    if (array.shape != storage.stored_shape()) {
        refuse("has the shape {}, but {} is expected{}",
               array.shape.empty() ? "()" : excerpt(shape_text(array.shape)),
               shape_text(storage.stored_shape()),
               array.shape == storage.shape() ? "; 'tilewright convert' changes a file's layout" : "");
    }
    const bool has_our_bits = is_integer(storage.type()) ? array.type == npy_type(storage.type())
                                                         : type_of_bits(array.type) == storage.type();
    return has_our_bits ? std::move(array.bytes) : rounded_bytes(array, storage.type(), overflow);
}

TensorFile parse_tensor_file(const std::filesystem::path &path, std::string file) {
    return refusing_at(printable(path.string()), [&]() -> TensorFile {
        refuse_containers(path, file);
        if (has_extension(path, ".npy") || starts_as_npy(file)) {
            return parse_npy(file);
        }
        return std::move(file);
    });
}

}  // namespace

TensorFile read_tensor_file(const std::filesystem::path &path) {
    return parse_tensor_file(path, read_file(path));
}

Tensor read_tensor(const std::filesystem::path &path, const Storage &storage, Overflow overflow) {
    // A .npy file's elements may be wider than ours. The room to spare holds its header, and lets most files
    // of another shape be refused by that shape.
    constexpr size_t spare_bytes = 16 << 20;
    std::optional<std::string> content =
        read_file_within(path, storage.bytes() * sizeof(double) + spare_bytes);
    if (!content) {
        refuse("{}: is far too large for {} {}", printable(path.string()), shape_text(storage.stored_shape()),
               word_for(storage.type(), dtype_words));
    }
    TensorFile file = parse_tensor_file(path, std::move(*content));
    const std::string bytes = refusing_at(printable(path.string()),
                                          [&] { return stored_bytes(std::move(file), storage, overflow); });
    return storage.load(std::as_bytes(std::span(bytes)));
}

std::string tensor_file_bytes(const std::filesystem::path &path, const Tensor &tensor,
                              const Storage &storage) {
    NpyArray array{storage.stored_shape(), npy_type(storage.type()), std::string(storage.bytes(), '\0')};
    storage.store(tensor, std::as_writable_bytes(std::span(array.bytes)));
    return has_extension(path, ".npy") ? npy_bytes(array) : std::move(array.bytes);
}

}  // namespace tilewright
