#include "problem/streaming_sizes.h"

#include <fmt/format.h>

#include "problem/dimensions.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr int numbers_per_map = 4;

}  // namespace

std::vector<Slot> streaming_slots(const Problem &problem) {
    const int rank = static_cast<int>(problem.input.size());
    std::vector<Slot> slots;
    const auto add = [&](Slot::Key key, int first, size_t count) {
        for (size_t i = 0; i < count; ++i) {
            slots.push_back({key, first + static_cast<int>(i)});
        }
    };
    add(Slot::input_strides, 0, problem.placement().input_strides.size());
    if (const auto *elementwise = std::get_if<Elementwise>(&problem.details)) {
        for (int axis = 0; axis < rank; ++axis) {
            for (const int number : elementwise->map[axis].numbers()) {
                slots.push_back({Slot::map, axis * numbers_per_map + number});
            }
        }
        for (int i = 0; i < std::ssize(elementwise->chain.operands); ++i) {
            add(Slot::operand_strides, i * rank, elementwise->chain.operands[i].strides.size());
        }
    }
    add(Slot::output_strides, 0, problem.placement().output_strides.size());
    return slots;
}

int64_t &streaming_number_at(Problem &problem, Slot slot) {
    if (slot.key == Slot::input_strides || slot.key == Slot::output_strides) {
        Placement &placement = problem.placement();
        return (slot.key == Slot::input_strides ? placement.input_strides
                                                : placement.output_strides)[slot.index];
    }
    auto &elementwise = std::get<Elementwise>(problem.details);
    if (slot.key == Slot::operand_strides) {
        const size_t rank = problem.input.size();
        return elementwise.chain.operands[slot.index / rank].strides[slot.index % rank];
    }
    AxisMap &map = elementwise.map[slot.index / numbers_per_map];
    return *std::array{&map.extent, &map.scale, &map.offset, &map.divisor}[slot.index % numbers_per_map];
}

int64_t least_streaming_number(const Problem &problem, Slot slot) {
    if (slot.key != Slot::map) {
        return -max_axis_extent;
    }
    // Most rules divide by their scale.
    const auto &rounded = std::get<Elementwise>(problem.details).map[slot.index / numbers_per_map].rounded;
    const int64_t scale = rounded && rounded->rule != RoundedCoordinate::product ? 1 : 0;
    return std::array<int64_t, numbers_per_map>{1, scale, -max_axis_extent, 1}[slot.index % numbers_per_map];
}

std::string streaming_field_name(const Problem &problem, Slot slot) {
    constexpr std::array map_numbers = {"output_extent", "scale", "offset", "divisor"};
    const size_t rank = problem.input.size();
    switch (slot.key) {
    case Slot::input_strides: return fmt::format("input_stride_{}", slot.index);
    case Slot::output_strides: return fmt::format("output_stride_{}", slot.index);
    case Slot::operand_strides:
        return fmt::format("operand_{}_stride_{}", slot.index / rank + 1, slot.index % rank);
    default:
        return fmt::format("{}_{}", map_numbers[slot.index % numbers_per_map], slot.index / numbers_per_map);
    }
}

std::vector<SizedAxisMap> sized_map(const Problem &problem) {
    std::vector<SizedAxisMap> sized(problem.input.size());
    if (const auto *elementwise = std::get_if<Elementwise>(&problem.details)) {
        for (int axis = 0; axis < std::ssize(sized); ++axis) {
            const auto at = [&](int k) { return size_at(problem, {Slot::map, axis * numbers_per_map + k}); };
            sized[axis] = {elementwise->map[axis].kind,   at(0), at(1), at(2), at(3),
                           elementwise->map[axis].rounded};
        }
    }
    return sized;
}

// With `ceil_mode` the last window may reach past the padding, but it may not start past the input.
Size pooled_extent(Size input, const PoolAxis &axis, bool ceil_mode) {
    const Size room = input + axis.padding_begin + axis.padding_end - axis.window();
    return ceil_mode
               ? lesser(ceil_div(room, axis.stride) + 1, ceil_div(input + axis.padding_begin, axis.stride))
               : ceil_div(room + 1, axis.stride);
}

Sizes streaming_output_shape(const Problem &problem, const Sizes &input) {
    Sizes output = input;
    if (const auto *reduction = std::get_if<Reduce>(&problem.details)) {
        for (const int64_t axis : reduction->axes) {
            output[axis] = 1;
        }
    } else if (const auto *pool = std::get_if<Pool>(&problem.details)) {
        // A dynamic extent is checked to be positive before it is used.
        for (size_t i = 0; i < pool->axes.size(); ++i) {
            output[i + 2] = greater(pooled_extent(input[i + 2], pool->axes[i], pool->ceil_mode), 1);
        }
    } else {
        const std::vector<SizedAxisMap> map = sized_map(problem);
        for (size_t axis = 0; axis < map.size(); ++axis) {
            output[axis] = map[axis].kind == MapKind::same ? input[axis] : map[axis].extent;
        }
    }
    return output;
}

}  // namespace tilewright
