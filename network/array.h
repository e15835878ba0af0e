// The elements of a constant tensor.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "problem/problem.h"

namespace tilewright::network {

struct Coding;

// Row-major and little-endian. Copies share their bytes, which never change.
class Array {
public:
    Array(Shape shape, DataType type, std::string bytes);
    Array(Shape shape, DataType type, std::shared_ptr<const std::string> file, size_t offset);
    Array(Shape shape, std::span<const float> values);

    // In f32. The bytes fall into runs, and those take the scales and zero points in turn, over and over.
    static Array decoded(const Array &codes, int64_t run, std::span<const float> scales,
                         std::span<const float> zero_points);

    // Null unless the array was decoded from fewer bytes than it has.
    const Coding *coding() const { return coding_.get(); }

    const Shape &shape() const { return shape_; }
    DataType type() const { return type_; }
    int64_t elements() const;
    std::string_view bytes() const;

    double at(int64_t index) const;
    std::vector<float> floats() const;
    bool is_all(double value) const;

    Array reshaped(Shape shape) const;
    Array transposed(const Shape &order) const;
    Array expanded(const Shape &shape) const;  // It is broadcast as in NumPy.
    Array converted(DataType floating_type) const;

    // In f32. The elements fall into runs of `run`, and run number i is multiplied by `factors[i]`.
    Array scaled(std::span<const double> factors, int64_t run) const;

private:
    Array strided(const Shape &shape, const Shape &strides) const;

    Shape shape_;
    DataType type_;
    std::shared_ptr<const std::string> owner_;
    size_t offset_ = 0;
    std::shared_ptr<const Coding> coding_;
};

// The form in which a weights file holds an array that was decoded.
struct Coding {
    Array codes;  // It has a row for each run.
    Array table;  // Each row has a scale and a zero point.
};

}  // namespace tilewright::network
