// Calls a generated network through its C interface, as any user would.
#pragma once

#include <list>

#include "compiler/loader.h"
#include "compiler/network_library.h"
#include "harness/check/emulation.h"
#include "harness/check/guarded_memory.h"

namespace tilewright {

// The arguments of a call, in order: its inputs, the packed weights, its workspace, and then what else it
// writes. Each meets a guard page. The inputs cannot be written, and the rest starts as NaN.
class CallMemory {
public:
    CallMemory(const std::vector<std::string> &inputs, Passed packed, size_t workspace_bytes, Guard guard);

    const void *add_written(Passed::Kind kind, size_t bytes);

    std::vector<Passed> list;

private:
    Guard guard_;
    std::list<GuardedMemory> blocks_;
};

// A network's library, which also exports its kernels, with its weights packed for some sizes.
class LoadedNetwork {
public:
    // `sizes` has a value for each unknown. Refuses sizes that do not work. An emulator must outlive this.
    LoadedNetwork(const PlannedNetwork &network, const GenerationOptions &options, Shape sizes,
                  const Emulator *emulator = nullptr);

    const PlannedNetwork &network() const { return network_; }
    int64_t value_of(Size size) const { return network::value_at(size, sizes_); }
    Shape value_of(const Sizes &sizes) const { return network::value_at(sizes, sizes_); }

    // Runs the network once, and gives its capacities the room that these inputs need.
    void make_room_for(const std::vector<std::string> &inputs);

    // Whoever runs the calls one by one tells this of each that it has run, with that call's result.
    void note_result(size_t call, const void *result);
    bool is_needed(size_t call) const { return value_of(network_.program.calls[call].is_needed) != 0; }

    // A call's problem at these sizes, and its kernel.
    Problem problem_of(size_t call) const;
    KernelFunctions kernel_of(size_t call) const;

    StreamFunctions stream_functions() const { return {caller(), network_.name, fields()}; }
    Passed packed() const { return {Passed::read, packed_.bytes().size(), packed_.bytes().data()}; }

    // The outputs for the bytes of the inputs, with a guard page at that end of each tensor.
    std::vector<network::Array> run(const std::vector<std::string> &inputs, Guard guard = Guard::after,
                                    const tw_context *context = nullptr) const;

    // Something to time, with memory of its own.
    std::function<void()> repeatable_call(const std::vector<std::string> &inputs, int threads) const;

private:
    struct Memory;

    LibraryCaller caller() const;
    NetworkFunctions bind() const { return {caller(), network_.name, fields()}; }
    Shape fields() const { return {sizes_.begin(), sizes_.begin() + network_.program.unknowns.count()}; }
    std::shared_ptr<Memory> memory_for(const std::vector<std::string> &inputs, Guard guard,
                                       const tw_context *context) const;

    const PlannedNetwork &network_;
    Shape sizes_;  // With the found ones.
    Facade facade_;
    TemporaryLibrary library_;
    const Emulator *emulator_;
    NetworkFunctions functions_;
    GuardedMemory packed_;
};

}  // namespace tilewright
