#include "harness/check/storage.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "harness/check/estimate.h"
#include "harness/check/reference_axes.h"
#include "problem/dynamic.h"
#include "problem/narrow_float.h"
#include "support/integers.h"

namespace tilewright {
namespace {

constexpr int64_t fractal_rows = 16;

// Moves one element's bits, on a little-endian machine.
void copy_element(void *to, const void *from, DataType type) {
    switch (element_bytes(type)) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, 8);
    }
}

Storage dense_or_view(const Shape &shape, const Shape &strides, Layout layout, DataType type) {
    return strides.empty() ? Storage::of_tensor(shape, layout, type) : Storage::of_view(shape, strides, type);
}

// A run of the channels of a dense tensor has that tensor's strides.
Storage run_of_channels(const Storage &dense, int64_t within, Layout layout) {
    if (within == 0) {
        return Storage::of_tensor(dense.shape(), layout, dense.type());
    }
    Shape shape = dense.shape();
    shape[1] = within;
    const Storage whole = Storage::of_tensor(shape, layout, dense.type());
    Shape strides;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        Shape step(shape.size());
        step[axis] = 1;
        strides.push_back(whole.offset(step));
    }
    return Storage::of_view(dense.shape(), strides, dense.type());
}

std::vector<Storage> other_storages(const Problem &problem) {
    std::vector<Storage> storages;
    const auto *elementwise = problem.as<Elementwise>();
    const auto *attention = problem.as<Attention>();
    const Chain *chain = elementwise != nullptr ? &elementwise->chain
                         : attention != nullptr ? &attention->chain
                                                : nullptr;
    size_t step = 0;
    for (const Operand &other : other_operands(problem)) {
        Shape strides;
        if (chain != nullptr && other.role == Role::step) {
            strides = chain->operands[step++].strides;
        } else if (attention != nullptr) {
            strides = storages.empty() ? attention->key_strides : attention->value_strides;
        }
        storages.push_back(
            dense_or_view({other.shape.begin(), other.shape.end()}, strides, other.layout, other.type));
    }
    return storages;
}

}  // namespace

uint64_t element_bits(double value, DataType type) {
    if (is_floating(type)) {
        return to_bits(value, type);
    }
    return type == DataType::boolean ? (value != 0 ? 1 : 0) : truncated_to(value, type);
}

double cast_value(double value, DataType from, DataType to) {
    if (!is_integer(from) || !is_integer(to)) {
        return is_integer(to) ? static_cast<double>(truncated_to(value, to)) : stored_value(value, to);
    }
    return static_cast<double>(wrapped_to(truncated_to(value, from), to));
}

std::vector<Operand> other_operands(const Problem &problem) {
    std::vector<Operand> operands = typical(problem)->operands();
    std::erase_if(operands, [](const Operand &one) {
        return one.role != Role::indices && one.role != Role::step && one.role != Role::other;
    });
    return operands;
}

Storage::Storage(Format format, const Shape &shape, DataType type)
    : format_(format), shape_(shape), type_(type), stored_shape_(shape), c0_(32 / element_bytes(type)) {}

Storage Storage::of_tensor(const Shape &shape, Layout layout, DataType type) {
    if (layout == Layout::channels_first) {
        return {Format::row_major, shape, type};
    }
    Storage storage(layout == Layout::ascend ? Format::channel_blocks : Format::channels_last, shape, type);
    Shape &stored = storage.stored_shape_;
    stored.erase(stored.begin() + 1);
    if (layout == Layout::ascend) {
        storage.c1_ = ceil_div(shape[1], storage.c0_);
        stored.insert(stored.begin() + (shape.size() == 5 ? 2 : 1), storage.c1_);
    }
    stored.push_back(layout == Layout::ascend ? storage.c0_ : shape[1]);
    return storage;
}

Storage Storage::of_weight(const Shape &shape, int64_t groups, Layout layout, DataType type) {
    if (layout != Layout::ascend) {
        return {Format::row_major, shape, type};
    }
    Storage storage(Format::fractal, shape, type);
    const int64_t rows = storage.group_rows_ = shape[0] / groups;
    int64_t &merged = storage.merged_groups_;
    while (merged < groups && (merged * rows % fractal_rows != 0 || merged * shape[1] % storage.c0_ != 0)) {
        ++merged;
    }
    storage.c1_ = ceil_div(merged * shape[1], storage.c0_);
    const int64_t taps = saturating_product(std::span(shape).subspan(2));
    storage.stored_shape_ = {ceil_div(groups, merged) * storage.c1_ * taps,
                             ceil_div(merged * rows, fractal_rows), fractal_rows, storage.c0_};
    return storage;
}

Storage Storage::of_view(const Shape &shape, const Shape &strides, DataType type) {
    Storage storage(Format::view, shape, type);
    storage.strides_ = strides;
    storage.stored_shape_ = {1};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        const int64_t reach = (shape[axis] - 1) * strides[axis];
        storage.stored_shape_.front() += std::abs(reach);
        storage.origin_ -= std::min<int64_t>(reach, 0);
    }
    return storage;
}

int64_t Storage::elements() const {
    return saturating_product(stored_shape_);
}

int64_t Storage::offset(std::span<const int64_t> index) const {
    const auto nest = [&](int64_t outer, size_t from, size_t to) {
        for (size_t axis = from; axis < to; ++axis) {
            outer = outer * shape_[axis] + index[axis];
        }
        return outer;
    };
    const size_t rank = shape_.size();
    const auto channel_block = [&](int64_t outer, int64_t channel) {
        const size_t after_depth = rank == 5 ? 3 : 2;
        return nest(nest(outer, 2, after_depth) * c1_ + channel / c0_, after_depth, rank);
    };
    switch (format_) {
    case Format::row_major: return nest(0, 0, rank);
    case Format::channels_last: return nest(index[0], 2, rank) * shape_[1] + index[1];
    case Format::channel_blocks: return channel_block(index[0], index[1]) * c0_ + index[1] % c0_;
    case Format::view: return std::inner_product(index.begin(), index.end(), strides_.begin(), origin_);
    case Format::fractal: break;
    }
    const int64_t group = index[0] / group_rows_;
    const int64_t row = group % merged_groups_ * group_rows_ + index[0] % group_rows_;
    const int64_t column = group % merged_groups_ * shape_[1] + index[1];
    return (channel_block(group / merged_groups_, column) * stored_shape_[1] * fractal_rows + row) * c0_ +
           column % c0_;
}

template <typename Visit>
void Storage::for_each_offset(Visit visit) const {
    const int64_t count = saturating_product(shape_);
    const int64_t bytes = element_bytes(type_);
    if (format_ == Format::row_major) {
        for (int64_t flat = 0; flat < count; ++flat) {
            visit(flat, flat * bytes);
        }
        return;
    }
    if (format_ == Format::view) {
        std::vector<int64_t> index(shape_.size());
        for (int64_t flat = 0; flat < count; ++flat, advance(index, shape_)) {
            visit(flat, offset(index) * bytes);
        }
        return;
    }
    // One row of every channel at a time, which keeps both sides in the cache.
    const int64_t plane = count / shape_[0] / shape_[1];
    const int64_t width = shape_.back();
    for (int64_t row = 0; row < shape_[0] * plane; row += width) {
        const int64_t first = row / plane * plane * shape_[1] + row % plane;
        std::vector<int64_t> index = unflatten(first, shape_);
        for (; index[1] < shape_[1]; ++index[1]) {
            index.back() = 1;
            const int64_t second = offset(index);
            index.back() = 0;
            const int64_t start = offset(index);
            for (int64_t x = 0; x < width; ++x) {
                visit(first + index[1] * plane + x, (start + x * (second - start)) * bytes);
            }
        }
    }
}

void Storage::store(const Tensor &tensor, std::span<std::byte> bytes) const {
    std::ranges::fill(bytes, filler());
    for_each_offset([&](int64_t flat, int64_t byte) {
        const uint64_t bits =
            tensor.wholes.empty() ? element_bits(tensor.values[flat], type_) : tensor.wholes[flat];
        copy_element(&bytes[byte], &bits, type_);
    });
}

Tensor Storage::load(std::span<const std::byte> bytes) const {
    Tensor tensor{shape_, std::vector<float>(saturating_product(shape_))};
    tensor.wholes.resize(is_integer(type_) ? tensor.values.size() : 0);
    for_each_offset([&](int64_t flat, int64_t byte) {
        uint64_t bits = 0;
        copy_element(&bits, &bytes[byte], type_);
        if (is_integer(type_)) {
            tensor.wholes[flat] = wrapped_to(static_cast<int64_t>(bits), type_);
        }
        tensor.values[flat] = is_floating(type_)  ? from_bits(static_cast<uint32_t>(bits), type_)
                              : is_integer(type_) ? static_cast<float>(tensor.wholes[flat])
                                                  : static_cast<float>(bits);
    });
    return tensor;
}

bool Storage::unused_lanes_are_zero(std::span<const std::byte> bytes) const {
    return format_ == Format::view || has_only_filler_between(bytes);
}

bool Storage::gaps_are_untouched(std::span<const std::byte> bytes) const {
    return format_ != Format::view || has_only_filler_between(bytes);
}

bool Storage::has_only_filler_between(std::span<const std::byte> bytes) const {
    if (elements() == saturating_product(shape_)) {
        return true;
    }
    std::vector<std::byte> unused(bytes.begin(), bytes.end());
    for_each_offset(
        [&](int64_t /*flat*/, int64_t byte) { std::fill_n(&unused[byte], element_bytes(type_), filler()); });
    return std::ranges::all_of(unused, [&](std::byte byte) { return byte == filler(); });
}

Storages::Storages(const Problem &problem)
    : source(Storage::of_tensor(reference_shapes(problem).source, problem->layout, problem->dtype)),
      result(Storage::of_tensor(reference_shapes(problem).result, problem->layout, problem->result_type())),
      others(other_storages(problem)) {
    const auto take_strides = [&](const auto *op) {
        if (op != nullptr) {
            source = dense_or_view(source.shape(), op->input_strides, problem->layout, source.type());
            result = dense_or_view(result.shape(), op->output_strides, problem->layout, result.type());
        }
    };
    take_strides(problem.as<Streaming>());
    take_strides(problem.as<Attention>());
    if (const auto *convolution = problem.as<Convolution>()) {
        take_convolution(*convolution);
    } else if (const Operand last = problem->operands().back(); last.role == Role::second_result) {
        second_result =
            problem.as<Streaming>() != nullptr
                ? result
                : Storage::of_tensor(reference_shapes(problem).second_result, problem->layout, last.type);
    }
}

void Storages::take_convolution(const Convolution &op) {
    source = run_of_channels(source, op.fusion.input_within, op.layout_of_source());
    result = run_of_channels(result, op.fusion.output_within, op.layout_of_result());
    if (op.fusion.moments) {
        second_result = Storage::of_tensor({2, result.shape()[0], result.shape()[1]}, Layout::channels_first,
                                           DataType::f32);
    }
    weight = Storage::of_weight(op.weight, op.groups, op.layout, op.weight_type());
    if (!op.quantisation.weight_zero_point) {
        weight_zero_point = Storage::of_tensor({result.shape()[1]}, Layout::channels_first, op.weight_type());
    }
    if (op.is_weight_gradient()) {
        result = *weight;
        weight = Storage::of_tensor(reference_shapes(op).weight, op.layout_of_output(), op.dtype);
    }
    if (op.bias != Bias::none) {
        const int64_t channels = result.shape()[op.is_weight_gradient() ? 0 : 1];
        (op.is_weight_gradient() ? second_result : bias) =
            Storage::of_tensor({channels}, Layout::channels_first, op.bias_type());
    }
}

}  // namespace tilewright
