#include "network/array.h"

#include <algorithm>
#include <cstring>

#include "problem/narrow_float.h"
#include "problem/shapes.h"

namespace tilewright::network {
namespace {

template <typename Element>
Element load(const char *bytes, int64_t index) {
    Element element;
    std::memcpy(&element, bytes + index * sizeof element, sizeof element);
    return element;
}

}  // namespace

Array::Array(Shape shape, DataType type, std::string bytes)
    : Array(std::move(shape), type, std::make_shared<const std::string>(std::move(bytes)), 0) {}

Array::Array(Shape shape, DataType type, std::shared_ptr<const std::string> file, size_t offset)
    : shape_(std::move(shape)), type_(type), owner_(std::move(file)), offset_(offset) {}

Array::Array(Shape shape, std::span<const float> values)
    : Array(std::move(shape), DataType::f32,
            std::string(reinterpret_cast<const char *>(values.data()), values.size_bytes())) {}

Array Array::decoded(const Array &codes, int64_t run, std::span<const float> scales,
                     std::span<const float> zero_points) {
    std::vector<float> values = codes.floats();
    for (int64_t i = 0; i * run < std::ssize(values); ++i) {
        const size_t entry = i % scales.size();
        for (float &value : std::span(values).subspan(i * run, run)) {
            value = (value - zero_points[entry]) * scales[entry];
        }
    }
    std::vector<float> table;
    for (size_t entry = 0; entry < scales.size(); ++entry) {
        table.insert(table.end(), {scales[entry], zero_points[entry]});
    }
    Array array(codes.shape(), values);
    if (codes.bytes().size() + std::span(table).size_bytes() < array.bytes().size()) {
        array.coding_ = std::make_shared<const Coding>(
            Coding{codes.reshaped({codes.elements() / run, run}), Array({std::ssize(scales), 2}, table)});
    }
    return array;
}

int64_t Array::elements() const {
    return element_count(shape_);
}

std::string_view Array::bytes() const {
    return std::string_view(*owner_).substr(offset_, elements() * element_bytes(type_));
}

double Array::at(int64_t index) const {
    const char *data = owner_->data() + offset_;
    switch (type_) {
    case DataType::f32: return load<float>(data, index);
    case DataType::f16:
    case DataType::bf16: return from_bits(load<uint16_t>(data, index), type_);
    case DataType::i8: return load<int8_t>(data, index);
    case DataType::i32: return load<int32_t>(data, index);
    case DataType::i64: return static_cast<double>(load<int64_t>(data, index));
    default: return load<uint8_t>(data, index);
    }
}

std::vector<float> Array::floats() const {
    std::vector<float> values(elements());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
        values[i] = static_cast<float>(at(i));
    }
    return values;
}

bool Array::is_all(double value) const {
    const int64_t count = elements();
    for (int64_t i = 0; i < count; ++i) {
        if (at(i) != value) {
            return false;
        }
    }
    return true;
}

Array Array::reshaped(Shape shape) const {
    Array array = *this;
    array.shape_ = std::move(shape);
    return array;
}

Array Array::transposed(const Shape &order) const {
    if (std::ranges::is_sorted(order)) {
        return *this;
    }
    Shape shape;
    Shape strides;
    for (const int64_t axis : order) {
        shape.push_back(shape_[axis]);
        strides.push_back(element_count({shape_.begin() + axis + 1, shape_.end()}));
    }
    return strided(shape, strides);
}

Array Array::expanded(const Shape &shape) const {
    Shape strides(shape.size());
    for (int64_t back = 0, stride = 1; back < std::ssize(shape_); stride *= shape_.rbegin()[back++]) {
        strides.rbegin()[back] = shape_.rbegin()[back] == 1 ? 0 : stride;
    }
    return strided(shape, strides);
}

Array Array::strided(const Shape &shape, const Shape &strides) const {
    const std::string_view from = bytes();
    const int64_t width = element_bytes(type_);
    std::string to(element_count(shape) * width, '\0');
    for (int64_t i = 0; i * width < std::ssize(to); ++i) {
        int64_t offset = 0;
        for (int64_t axis = std::ssize(shape) - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
            offset += rest % shape[axis] * strides[axis];
        }
        std::memcpy(&to[i * width], &from[offset * width], width);
    }
    return {shape, type_, std::move(to)};
}

Array Array::converted(DataType floating_type) const {
    if (floating_type == type_) {
        return *this;
    }
    const int64_t width = element_bytes(floating_type);
    std::string to(elements() * width, '\0');
    for (int64_t i = 0; i * width < std::ssize(to); ++i) {
        const uint32_t bits = to_bits(at(i), floating_type);
        std::memcpy(&to[i * width], &bits, width);
    }
    return {shape_, floating_type, std::move(to)};
}

Array Array::scaled(std::span<const double> factors, int64_t run) const {
    std::vector<float> values = floats();
    for (int64_t i = 0; i < std::ssize(factors); ++i) {
        for (float &value : std::span(values).subspan(i * run, run)) {
            value = static_cast<float>(value * factors[i]);
        }
    }
    return {shape_, values};
}

}  // namespace tilewright::network
