#include "network/safetensors.h"

#include <cstring>
#include <numeric>
#include <utility>

#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "support/input.h"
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
    {"I8", DataType::i8},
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

// Where a tensor's bytes begin and end, counted from the end of the header.
std::pair<int64_t, int64_t> read_offsets(const Json &entry) {
    const Shape ends = read_integers(entry, "data_offsets", max_tensor_elements * 8);
    if (ends.size() != 2 || ends[0] > ends[1]) {
        refuse("its data_offsets are not a beginning and an end");
    }
    return {ends[0], ends[1]};
}

Array read_array(const Json &entry, const std::shared_ptr<const std::string> &data) {
    const std::string word = read_string(field_of(entry, "dtype"), "dtype");
    const auto type = std::ranges::find(safetensors_types, word, &Spelling<DataType>::word);
    if (type == safetensors_types.end()) {
        refuse("its type is {}, which no kernel takes", excerpt(word));
    }
    const Shape shape = read_integers(entry, "shape", max_flat_elements);
    const auto [begin, end] = read_offsets(entry);
    if (end - begin != saturating_product({saturating_product(shape), element_bytes(type->value)})) {
        refuse("its data_offsets do not match its shape and type");
    }
    return {shape, type->value, data, static_cast<size_t>(begin)};
}

std::string read_exactly(std::istream &file, size_t count) {
    std::string bytes = read_bytes(file, count);
    if (bytes.size() < count) {
        refuse("the file is cut short");
    }
    return bytes;
}

Json read_entries(std::istream &file) {
    uint64_t length = 0;
    std::memcpy(&length, read_exactly(file, length_bytes).data(), length_bytes);
    if (length > longest_header) {
        refuse("it is not a safetensors file, or its header is over {}", bytes_text(longest_header));
    }
    Json header = parse_object(read_exactly(file, length));
    header.erase("__metadata__");
    return header;
}

}  // namespace

Weights::Weights(std::istream &file) {
    const Json entries = read_entries(file);
    int64_t data_bytes = 0;
    for (const auto &item : entries.items()) {
        const auto offsets = refusing_at(excerpt(item.key()), [&] { return read_offsets(item.value()); });
        data_bytes = std::max(data_bytes, offsets.second);
    }
    const auto data = std::make_shared<const std::string>(read_exactly(file, data_bytes));
    for (const auto &item : entries.items()) {
        try {
            arrays_.emplace(item.key(), read_array(item.value(), data));
        } catch (const Refusal &refusal) {
            refusals_.emplace(item.key(), refusal.what());
        }
    }
}

const Array &Weights::at(std::string_view name) const {
    if (const auto refusal = refusals_.find(name); refusal != refusals_.end()) {
        refuse("in the weights file, {}", refusal->second);
    }
    const auto found = arrays_.find(name);
    if (found == arrays_.end()) {
        refuse("the weights file has no such tensor");
    }
    return found->second;
}

// The format allows no gaps, so the widest types come first.
WeightsFile::WeightsFile(const std::vector<Array> &given, std::string_view network) {
    std::vector<Array> arrays = given;
    for (size_t i = 0; i < given.size(); ++i) {
        if (const Coding *coding = given[i].coding()) {
            arrays[i] = coding->codes;
            arrays.push_back(coding->table);
        }
    }
    starts.resize(arrays.size());
    std::vector<size_t> order(arrays.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-element_bytes(arrays[i].type()), i); });
    Json entries = {{"__metadata__", {{"tilewright", "1"}, {"network", network}}}};
    for (const size_t i : order) {
        starts[i] = bytes;
        bytes += std::ssize(arrays[i].bytes());
        // Indexing by the name would search all the earlier ones.
        entries.get_ref<Json::object_t &>().emplace_back(
            fmt::format("w{}", i), Json{{"dtype", word_for(arrays[i].type(), safetensors_types)},
                                        {"shape", arrays[i].shape()},
                                        {"data_offsets", {starts[i], bytes}}});
    }
    header = std::string(length_bytes, '\0') + json_text(entries, -1);
    header.resize(round_up(std::ssize(header), 64), ' ');
    const uint64_t length = header.size() - length_bytes;
    std::memcpy(header.data(), &length, length_bytes);
    bytes += std::ssize(header);
    for (int64_t &start : starts) {
        start += std::ssize(header);
    }
    decoded_bytes = bytes;
    for (size_t i = 0; i < given.size(); ++i) {
        if (const Coding *coding = given[i].coding()) {
            const int64_t start = round_up(decoded_bytes, 64);
            decodings.push_back(
                {start, std::exchange(starts[i], start), starts[given.size() + decodings.size()], *coding});
            decoded_bytes = start + std::ssize(given[i].bytes());
        }
    }
    starts.resize(given.size());
}

std::string WeightsFile::content(const std::vector<Array> &arrays) const {
    std::string file = header;
    file.resize(bytes);
    const auto put = [&](const Array &array, int64_t start) {
        array.bytes().copy(file.data() + start, std::string_view::npos);
    };
    for (size_t i = 0; i < arrays.size(); ++i) {
        if (arrays[i].coding() == nullptr) {
            put(arrays[i], starts[i]);
        }
    }
    for (const Decoding &decoding : decodings) {
        put(decoding.coding.codes, decoding.codes_start);
        put(decoding.coding.table, decoding.table_start);
    }
    return file;
}

}  // namespace tilewright::network
