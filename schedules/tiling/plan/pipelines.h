// A kernel is a list of Halide pipelines. Its generators, its C wrapper and the bound on its scratch all read
// that list.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "problem/op.h"

namespace tilewright {

struct Plan;
struct Problem;

inline constexpr int packed_alignment_bytes = 64;

// Halide indexes each axis with 32 bits, so a longer buffer is called *far*, and is seen as overlapping rows
// that start this far apart. Any element lies in the same row as those near it.
inline constexpr int64_t far_row_elements = int64_t{1} << 30;
bool is_too_long_for_one_index(Size elements);

struct BufferShape {
    DataType type = DataType::f32;
    Sizes extents;       // Innermost first.
    Sizes strides = {};  // Without them it is dense.

    Size elements() const { return extents.empty() ? Size(0) : product_of(extents); }
    bool empty() const { return extents.empty(); }
    Size bytes() const { return elements() * element_bytes(type); }
    bool is_far() const { return is_too_long_for_one_index(elements()); }

    // The axes as the pipeline sees them, which differ from `extents` for a far buffer.
    struct Axis {
        Size extent, stride;
    };
    std::vector<Axis> axes() const;
};

struct PipelineBuffer {
    std::string role;  // The generator asks for it by this name.
    std::string
        pointer;  // The C expression for its memory, which is usually one of the function's parameters.
    BufferShape shape;
    Size offset_bytes = 0;  // From the pointer to the element at index zero.
};

struct KernelPipeline {
    enum Job { compute, guard, pack, bias } job = compute;
    size_t pass = 0;  // The plan that it follows, among the kernel's passes.

    // NAME_pack() runs the first kind, and NAME() the others. A guard *rejects* data on which a plan is not
    // safe; see guard_geometry.h and exact_winograd.h.
    enum When { packing, always, if_rejected, unless_rejected } when = always;

    std::vector<PipelineBuffer> inputs, outputs;

    Size is_needed = 1;     // A dynamic problem may turn out to have no border.
    bool allocates = true;  // A pipeline that does not cannot fail, so it needs no assertions.

    // A pipeline may do one block of the work, and have no parallel loop of its own. The runtime then calls
    // it for each block, in order within a task. A block is a part of a pad, or a time step of a recurrent
    // op.
    Size blocks = 0;
    Size blocks_per_task = 0;

    std::vector<PipelineBuffer> buffers() const;  // The inputs, and then the outputs.
    const PipelineBuffer *find(std::string_view role) const;
};

// They are in the order in which they run.
std::vector<KernelPipeline> pipelines_of(const Problem &problem, std::span<const Plan> passes);

// The memory that NAME_pack() writes, in a whole number of alignments.
Size packed_bytes(std::span<const KernelPipeline> pipelines);

}  // namespace tilewright
