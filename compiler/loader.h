// Loads the C functions of a generated kernel or network from a shared library.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "problem/operands.h"
#include "problem/problem.h"
#include "runtime/types.h"

namespace tilewright {

// A library stays loaded as long as any copy of this exists. Unloading it ends its threads.
class SharedLibrary {
public:
    explicit SharedLibrary(const std::filesystem::path &path);

    void *function(const std::string &name) const;

private:
    std::shared_ptr<void> handle_;
};

// An argument of a C function. An emulated program has its own memory, so each says what must be copied.
struct Passed {
    // A `number` is as wide as the target's pointers, and an `int64` is not. driver.c has the same list.
    enum Kind : uint64_t { number, read, written, scratch, context, int64 } kind = number;
    uint64_t value = 0;  // A number, or a count of bytes.
    const void *data = nullptr;

    bool is_number() const { return kind == number || kind == int64; }
};

// Calls a library's function by its name, in this process or under an emulator. The result is a status or a
// size.
using LibraryCaller =
    std::function<uint64_t(const std::string &function, std::vector<Passed> arguments, const tw_context *)>;

LibraryCaller caller_of(SharedLibrary library);

// The upper half of a register that returns a status holds nothing.
inline tw_status as_status(uint64_t result) {
    return static_cast<tw_status>(static_cast<uint32_t>(result));
}

// What one call takes, whatever the op. A pad has only `source` and `result`.
struct KernelArguments {
    const void *source = nullptr;
    const void *weights = nullptr;  // Packed; or for a weight gradient, the output's gradient.
    void *result = nullptr;
    void *second_result = nullptr;
    std::span<const void *const> others = {};  // The indices and the steps' operands, in order.
};

// What packing takes, in the order of the op's `weights`.
struct KernelWeights {
    const void *weight = nullptr;
    const void *bias = nullptr;
    const void *zero_point = nullptr;

    std::array<const void *, 3> in_order() const { return {weight, bias, zero_point}; }
};

// The first two are empty for an op that packs nothing. The last two call the same C function: `call` takes
// its pointers in the order of the op's `operands`.
struct KernelFunctions {
    std::function<size_t()> packed_size;
    std::function<tw_status(const KernelWeights &, void *packed, const tw_context *)> pack;
    std::function<tw_status(const KernelArguments &, const tw_context *)> compute;
    std::function<tw_status(std::span<void *const> pointers, const tw_context *)> call;
};

// Throws, and says what to do, if the system forbids running code from one of our temporary folders. The
// dynamic linker would say only that it "failed to map segment", and only after the work of generating.
void require_loadable_in(const std::filesystem::path &temporary_folder);

// The shared library stays loaded as long as the functions exist. A dynamic problem gives them its typical
// sizes.
KernelFunctions load_kernel(const std::filesystem::path &library, const std::string &name,
                            const Problem &problem);

// The C functions that a network and its streams both have, at one shape. Each throws what `require_ok` does.
class ShapedFunctions {
public:
    size_t workspace_bytes(const tw_context *context) const;
    // It takes the ranks of the tensors. Only a library that has run-time sizes can answer.
    std::vector<Shape> output_shapes(const Shape &ranks) const { return shapes("_output_shape", ranks); }

protected:
    // `shape` has a value for each field of the shape struct. Refuses one that does not work, and says why.
    ShapedFunctions(LibraryCaller library, std::string name, Shape shape);

    // The first calls a function with these arguments, and the second puts the shape before them.
    uint64_t result_of(const char *suffix, std::vector<Passed> arguments, const tw_context *context) const;
    uint64_t at_shape(const char *suffix, std::vector<Passed> arguments, const tw_context *context) const;
    std::vector<Shape> shapes(const char *suffix, const Shape &ranks) const;

private:
    LibraryCaller library_;
    std::string name_;
    Shape shape_;
};

class NetworkFunctions : public ShapedFunctions {
public:
    NetworkFunctions(LibraryCaller library, std::string name, Shape shape)
        : ShapedFunctions(std::move(library), std::move(name), std::move(shape)) {}

    size_t packed_bytes() const;
    void pack(std::string_view weights_file, void *packed, const tw_context *context) const;

    // The arguments are those of the C function, between the shape and the context. It returns false if a
    // size that comes from the data needs more room than the shape gives it.
    [[nodiscard]] bool call(std::vector<Passed> arguments, const tw_context *context) const;

    // Only a library with an input whose extent is a formula can answer.
    std::vector<Shape> input_shapes(const Shape &ranks) const { return shapes("_input_shape", ranks); }
};

// `tensors` are a C function's inputs, packed weights, workspace and outputs, as far as it has them.
class StreamFunctions : public ShapedFunctions {
public:
    StreamFunctions(LibraryCaller library, const std::string &network, Shape shape)
        : ShapedFunctions(std::move(library), network + "_stream", std::move(shape)) {}

    size_t state_bytes() const;
    void start(Passed state, std::vector<Passed> tensors, const tw_context *context) const;

    // `advance` pushes a piece, or with a length of TW_STREAM_END finishes, and gives each output's length.
    // `lengths` says what it would give.
    Shape lengths(Passed state, int64_t length, size_t outputs) const;
    Shape advance(Passed state, int64_t length, std::vector<Passed> tensors, size_t outputs,
                  const tw_context *context) const;
};

std::map<std::string, std::string> network_metadata(const SharedLibrary &library, const std::string &name);

// The same arguments, in the order of the operands.
std::vector<void *> pointers_of(KernelArguments arguments, std::span<const Operand> operands);

// Returns the values of the problem's shape struct, at its typical sizes.
std::vector<int64_t> shape_values(const Problem &problem);

tw_context context_with_threads(int threads);

// Throws the status's text, or `std::bad_alloc`, for any status but TW_OK.
void require_ok(tw_status status);

}  // namespace tilewright
