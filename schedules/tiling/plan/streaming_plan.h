// How the streaming ops are cut up. Their loops are those of loop_nest.h, numbered from the innermost.
#pragma once

#include <cstdint>

#include "problem/ops/reduce.h"

namespace tilewright {

// A task runs every loop inside `loop` in whole, and `steps` steps of `loop` itself.
struct TaskCut {
    int64_t loop = 0;
    int64_t steps = 1;

    bool operator==(const TaskCut &) const = default;
};

// Every streaming op but a reduction sweeps over its output, and finishes one vector of it at a time.
struct SweepPlan {
    template <typename Kind>
    static constexpr bool serves = std::derived_from<Kind, Streaming> && !std::same_as<Kind, Reduce>;
    static constexpr std::string_view word = "sweep";

    int64_t vector_loop = 0;  // The loops inside it are short, and are unrolled.
    int64_t lanes = 1;

    // If this is not zero, the input is contiguous along this loop and the output along loop 0. Squares of
    // `lanes` by `lanes` are then transposed in registers.
    int64_t transposed_loop = 0;
    TaskCut task;

    bool operator==(const SweepPlan &) const = default;
};

// What the lanes of a reduction's vectors hold.
enum class Lanes {
    outputs,   // Each lane belongs to another output.
    elements,  // All of them belong to one output, and are combined at the end.
    groups,    // A few neighbours belong to each output, as a group norm's channels do in channels_last.
};

inline constexpr auto lanes_words = std::to_array<Spelling<Lanes>>({
    {"outputs", Lanes::outputs},
    {"elements", Lanes::elements},
    {"groups", Lanes::groups},
});

// reduce_geometry.h describes the columns, rows and parts.
struct ReducePlan {
    template <typename Kind>
    static constexpr bool serves = std::same_as<Kind, Reduce>;
    static constexpr std::string_view word = "reduce";

    Lanes lanes_hold = Lanes::outputs;
    int64_t lanes = 1;  // They may fill several of the machine's vectors.
    int64_t block = 1;  // The outputs along the first kept loop that are finished together.
    TaskCut task;       // It cuts the kept loops, the first of which counts blocks.

    // With parts, the longest reduced loop is cut into ranges that are folded in parallel beforehand.
    bool has_parts = false;
    int64_t part_steps = 1;

    bool operator==(const ReducePlan &) const = default;
};

}  // namespace tilewright
