#include "network/safetensors.h"

#include <cstring>
#include <numeric>

#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "support/integers.h"
#include "support/json_reading.h"

namespace tilewright::network {
namespace {

constexpr uint64_t longest_header = 16 << 20;
constexpr size_t length_bytes = sizeof(uint64_t);

constexpr auto safetensors_types = std::to_array<Spelling<DataType>>({
    {"F32", DataType::f32},
    {"F16", DataType::f16},
    {"BF16", DataType::bf16},
    {"BOOL", DataType::boolean},
    {"U8", DataType::u8},
    {"I32", DataType::i32},
    {"I64", DataType::i64},
});

Shape read_integers(const Json &entry, const std::string &key, int64_t most) {
    const Json &list = field_of(entry, key);
    if (!list.is_array() || list.size() > most_streaming_axes) {
        refuse("{}: expected a list of at most {} integers", key, most_streaming_axes);
    }
    Shape numbers;
    for (const Json &number : list) {
        numbers.push_back(read_integer(number, key, 0, most));
    }
    return numbers;
}

Array read_array(const Json &entry, const std::shared_ptr<const std::string> &file, int64_t data_start) {
    const std::string word = read_string(field_of(entry, "dtype"), "dtype");
    const auto type = std::ranges::find(safetensors_types, word, &Spelling<DataType>::word);
    if (type == safetensors_types.end()) {
        refuse("its type is {}, which no kernel takes", excerpt(word));
    }
    const Shape shape = read_integers(entry, "shape", max_flat_elements);
    const Shape ends = read_integers(entry, "data_offsets", max_tensor_elements * 8);
    const int64_t bytes = saturating_product({saturating_product(shape), element_bytes(type->value)});
    if (ends.size() != 2 || ends[1] - ends[0] != bytes) {
        refuse("its data_offsets do not match its shape and type");
    }
    if (data_start + ends[1] > std::ssize(*file)) {
        refuse("the file is cut short");
    }
    return {shape, type->value, file, static_cast<size_t>(data_start + ends[0])};
}

}  // namespace

Weights parse_safetensors(std::string file) {
    const auto owner = std::make_shared<const std::string>(std::move(file));
    uint64_t length = 0;
    std::memcpy(&length, owner->data(), std::min(length_bytes, owner->size()));
    if (length > longest_header) {
        refuse("it is not a safetensors file, or its header is over {}", bytes_text(longest_header));
    }
    if (length_bytes + length > owner->size()) {
        refuse("the file is cut short");
    }
    const Json header = parse_object(std::string_view(*owner).substr(length_bytes, length));
    Weights weights;
    for (const auto &item : header.items()) {
        if (item.key() != "__metadata__") {
            weights.emplace(item.key(), refusing_at(excerpt(item.key()), [&] {
                                return read_array(item.value(), owner,
                                                  static_cast<int64_t>(length_bytes + length));
                            }));
        }
    }
    return weights;
}

// The format allows no gaps, so the widest types come first.
WeightsFile::WeightsFile(const std::vector<Array> &arrays, std::string_view network) : starts(arrays.size()) {
    std::vector<size_t> order(arrays.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-element_bytes(arrays[i].type()), i); });
    Json entries = {{"__metadata__", {{"tilewright", "1"}, {"network", network}}}};
    for (const size_t i : order) {
        starts[i] = bytes;
        bytes += std::ssize(arrays[i].bytes());
        entries[fmt::format("w{}", i)] = {{"dtype", word_for(arrays[i].type(), safetensors_types)},
                                          {"shape", arrays[i].shape()},
                                          {"data_offsets", {starts[i], bytes}}};
    }
    header = std::string(length_bytes, '\0') + json_text(entries, -1);
    header.resize(round_up(std::ssize(header), 64), ' ');
    const uint64_t length = header.size() - length_bytes;
    std::memcpy(header.data(), &length, length_bytes);
    bytes += std::ssize(header);
    for (int64_t &start : starts) {
        start += std::ssize(header);
    }
}

std::string WeightsFile::content(const std::vector<Array> &arrays) const {
    std::string file = header;
    file.resize(bytes);
    for (size_t i = 0; i < arrays.size(); ++i) {
        arrays[i].bytes().copy(file.data() + starts[i], std::string_view::npos);
    }
    return file;
}

}  // namespace tilewright::network
