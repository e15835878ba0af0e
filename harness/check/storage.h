// Tensors to and from the bytes that a kernel sees. Like the reference, this works out its own offsets.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "harness/check/tensor.h"
#include "problem/operands.h"

namespace tilewright {

class Storage {
public:
    static Storage of_tensor(const Shape &shape, Layout layout, DataType type);
    static Storage of_weight(const Shape &shape, int64_t groups, Layout layout, DataType type);

    // It is stored as one axis, which spans the view's elements and the gaps between them.
    static Storage of_view(const Shape &shape, const Shape &strides, DataType type);

    const Shape &shape() const { return shape_; }
    DataType type() const { return type_; }
    const Shape &stored_shape() const { return stored_shape_; }  // Row-major, with any unused lanes.
    int64_t elements() const;
    size_t bytes() const { return elements() * element_bytes(type_); }

    int64_t offset(std::span<const int64_t> index) const;

    void store(const Tensor &tensor, std::span<std::byte> bytes) const;  // See `filler`.
    Tensor load(std::span<const std::byte> bytes) const;
    bool unused_lanes_are_zero(std::span<const std::byte> bytes) const;
    bool gaps_are_untouched(std::span<const std::byte> bytes) const;

private:
    enum class Format { row_major, channels_last, channel_blocks, fractal, view };

    Storage(Format format, const Shape &shape, DataType type);

    // What lies between the elements. Unused lanes are zero; a view's gaps have every bit set, as fresh
    // guarded memory does.
    std::byte filler() const { return format_ == Format::view ? std::byte{0xff} : std::byte{0}; }
    bool has_only_filler_between(std::span<const std::byte> bytes) const;

    template <typename Visit>
    void for_each_offset(Visit visit) const;

    Format format_;
    Shape shape_;
    DataType type_;
    Shape stored_shape_;
    int64_t c0_;
    int64_t c1_ = 1;
    int64_t group_rows_ = 1;  // This and the next: fractal only.
    int64_t merged_groups_ = 1;
    Shape strides_;  // This and the next: views only.
    int64_t origin_ = 0;
};

// The bits of the element of `type` that `value` is stored as, on a little-endian machine.
uint64_t element_bits(double value, DataType type);

// What a cast gives. Between integers it keeps the low bits, where `stored_value` would stick at an end.
double cast_value(double value, DataType from, DataType to);

// The tensors that it reads beside its source and its weights, at the problem's typical sizes.
std::vector<Operand> other_operands(const Problem &problem);

// Of all of a problem's tensors, named as in `Operands`.
struct Storages {
    Storage source, result;
    std::optional<Storage> weight, bias, weight_zero_point, second_result;
    std::vector<Storage> others;

    explicit Storages(const Problem &problem);

private:
    void take_convolution(const Convolution &op);
};

}  // namespace tilewright
