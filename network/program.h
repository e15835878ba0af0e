// A network as kernels to call in turn, and the memory that each is given.
#pragma once

#include "network/graph.h"
#include "network/placer.h"

namespace tilewright::network {

inline constexpr int64_t buffer_alignment = 64;

struct Buffer {
    // The last two belong to a stage: the rows that one of its ports gives it, and a tensor of its own.
    enum Kind { input, output, constant, seed, workspace, port, band } kind = workspace;
    int index = 0;    // Among the inputs, the outputs, the constants or the stage's ports.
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

// What the user asks of bands and streams.
struct Cutting {
    static constexpr int64_t default_memory = int64_t{256} << 20, no_limit = INT64_MAX;

    // The most bytes that the workspace's tensors may take. Only the default may be passed.
    std::optional<int64_t> memory = {};
    bool streams = false;

    // To test bands, a check takes them wherever the limit is passed, even if they miss it too.
    bool is_advice = false;

    int64_t limit() const { return memory.value_or(default_memory); }
    bool must_be_met() const { return memory && *memory != no_limit && !is_advice; }
};

struct Route;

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
    std::vector<Call> calls;  // They run the network whole.
    bool runs_whole = false;

    Cutting cutting;
    std::shared_ptr<const Route> banded, streamed;
    std::vector<Call> band_calls;  // Those of these two routes.

    // Constants are packed ahead, once for each kernel that reads them. This has the first call to read each
    // such packing.
    std::vector<size_t> packings;
    Size workspace_bytes = 0;  // For the tensors alone.

    std::vector<const Route *> routes() const;

    // This numbers the `calls`, and then the `band_calls`.
    size_t call_count() const { return calls.size() + band_calls.size(); }
    const Call &call(size_t number) const {
        return number < calls.size() ? calls[number] : band_calls[number - calls.size()];
    }

    int64_t weight_bytes() const;
    bool finds_sizes() const { return !unknowns.found().empty(); }
    bool takes_seed() const { return std::ranges::count(buffers, Buffer::seed, &Buffer::kind) > 0; }

    // Of each buffer, at the typical sizes. One that is unused, or is not in the workspace, has no bytes.
    std::vector<Lifetime> lifetimes() const;
};

// The graph has been through the passes. This chooses layouts, makes a call of each node that is not a view,
// and places the buffers.
Program lower(const Graph &graph, const Cutting &cutting);

// Gives a packing to each call whose weights can be packed ahead.
void share_packings(Program &program);

// Gathers the lifetimes of some of a program's buffers, the first of which has that number.
class Lifetimes {
public:
    Lifetimes(std::span<const Buffer> buffers, size_t first, const Unknowns &unknowns)
        : all(buffers.size()), buffers_(buffers), first_(first), unknowns_(unknowns) {}

    void note(const Address &address, size_t first_call, size_t last_call);
    void note(const Call &call, size_t first_call, size_t last_call);

    std::vector<Lifetime> all;

private:
    std::span<const Buffer> buffers_;
    size_t first_;
    const Unknowns &unknowns_;
};

// Gives each buffer that has a lifetime its offset. It returns the bytes that are taken during each run of
// calls, of which only the last may overlap another.
Sizes place_buffers(std::span<Buffer> buffers, std::span<const Lifetime> lifetimes,
                    const std::vector<std::pair<size_t, size_t>> &runs);

}  // namespace tilewright::network
