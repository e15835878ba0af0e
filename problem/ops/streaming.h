// What the streaming ops share. Each reads one tensor and writes another of the same rank, wherever their
// strides put them. They have no weights, and do so little with each element that their speed is that of
// memory.
#pragma once

#include "problem/axis_map.h"
#include "problem/steps.h"

namespace tilewright {

inline constexpr int most_streaming_axes = 8;

// The elements that one output reads along an axis, where that is a window of them.
struct Window {
    int64_t kernel = 1, stride = 1, dilation = 1;
    int64_t padding_begin = 0, padding_end = 0;

    int64_t span() const { return (kernel - 1) * dilation + 1; }
    bool operator==(const Window &) const = default;
};

// How an index of the output reads the input along one axis. With none of these, it reads its own index.
struct AxisReading {
    SizedAxisMap map = {};
    Window window = {};
    bool is_reduced = false;

    bool reads_in_step() const { return map.kind == MapKind::same && window == Window{}; }
};

struct Streaming : Op {
    // A tensor without strides is dense in the problem's layout.
    Shape input_strides, output_strides;
    DataType output_type = DataType::f32;

    bool operator==(const Streaming &) const = default;

    void visit(Keys &keys) final;
    void check(int64_t most_elements) const final;
    std::vector<Operand> operands() const override;
    DataType result_type() const final { return output_type; }

    // An op states its own keys and rules in these two, and leaves those above to this class.
    virtual void visit_own(Keys &keys) = 0;
    virtual void check_own() const = 0;

    virtual std::vector<AxisReading> readings() const = 0;  // One for each axis.
    virtual DataType default_output_type() const { return dtype; }
};

// A field for each stride, named by `prefix` and its axis.
void allow_dynamic_strides(Shape &strides, std::string_view prefix, Keys &keys);

// The keys of a tensor's strides, and of steps whose operands may have strides. Attention has them too.
void visit_strides(std::string_view name, Shape &strides, const Shape &input, Keys &keys);
void visit_steps(Chain &chain, const Op &op, Keys &keys);

// Whether no two of its elements lie in one place.
bool has_distinct_elements(const Operand &output);

}  // namespace tilewright
