// A network as kernels to call in turn, and the memory that each is given.
#pragma once

#include "network/graph.h"
#include "network/placer.h"

namespace tilewright::network {

inline constexpr int64_t buffer_alignment = 64;

struct Buffer {
    enum Kind { input, output, constant, seed, workspace } kind = workspace;
    int index = 0;    // Among the inputs, the outputs or the constants.
    Size bytes = 0;   // In the workspace it is a multiple of the alignment.
    Size offset = 0;  // In the workspace.
};

struct Address {
    int buffer = 0;
    Size offset = 0;  // In bytes.
};

struct Call : SizedProblem {
    std::string name;              // Of the tensor that it serves to compute.
    std::vector<Address> weights;  // A convolution's weight, and perhaps its bias.
    std::vector<Address> tensors;  // The pointers of its op's `operands`, without the packed weights.
    // Its place among the program's `packings`. Without one, any weights are packed in every call.
    std::optional<size_t> packing = {};

    Size is_needed = 1;             // It may be zero where a tensor turns out to be empty.
    std::optional<int> finds = {};  // The found size that its result is.

    bool packs_in_call() const { return !weights.empty() && !packing; }

    // The arguments of its kernel's call, given one for each of `tensors`. An operand that is absent is
    // `null`.
    template <typename Pointer>
    std::vector<Pointer> call_arguments(std::vector<Pointer> pointers, Pointer packed,
                                        const Pointer &null) const {
        if (problem->packs_weights()) {
            pointers.insert(pointers.begin() + 1, std::move(packed));
        }
        pointers.resize(problem->operands().size(), null);
        return pointers;
    }
};

// An input or an output, as the caller sees it.
struct Argument {
    std::string name;
    Sizes shape;  // Where an output's depends on found sizes, this is the most that it can be.
    DataType type = DataType::f32;
};

struct Program {
    std::vector<Argument> inputs, outputs;
    // What an ONNX model calls the inputs and then the outputs, which a network file cannot always spell.
    std::vector<std::string> model_names;
    std::vector<Sizes> found_shapes;  // Each output's own.
    Unknowns unknowns;
    std::vector<RuleOrigin> rule_origins;
    Metadata metadata;
    std::vector<std::string> notes;
    std::vector<Array> constants;
    std::vector<Buffer> buffers;
    std::vector<Call> calls;
    // Constants are packed ahead, once for each kernel that reads them. This has the first call to read each
    // such packing.
    std::vector<size_t> packings;
    Size workspace_bytes = 0;  // For the tensors alone.

    int64_t weight_bytes() const;
    bool finds_sizes() const { return !unknowns.found().empty(); }
    bool takes_seed() const { return std::ranges::count(buffers, Buffer::seed, &Buffer::kind) > 0; }

    // Of each buffer, at the typical sizes. One that is unused, or is not in the workspace, has no bytes.
    std::vector<Lifetime> lifetimes() const;
};

// The graph has been through the passes. This chooses layouts, makes a call of each node that is not a view,
// and places the buffers.
Program lower(const Graph &graph);

// Gives a packing to each call whose weights can be packed ahead.
void share_packings(Program &program);

// Gives each buffer of the workspace its offset.
void place_buffers(Program &program);

}  // namespace tilewright::network
