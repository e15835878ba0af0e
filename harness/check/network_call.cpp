#include "harness/check/network_call.h"

#include <cstring>

namespace tilewright {

// The list follows the order of the function's parameters.
struct LoadedNetwork::Memory {
    std::list<GuardedMemory> inputs, written;
    std::vector<void *> list;
};

LoadedNetwork::LoadedNetwork(const PlannedNetwork &network, const GenerationOptions &options, Shape sizes)
    : network_(network),
      sizes_(std::move(sizes)),
      facade_(network_facade(network)),
      library_(network.kernels, options, &facade_),
      functions_(SharedLibrary(library_.path()), network.name, sizes_),
      packed_(functions_.packed_bytes(), Guard::after) {
    functions_.pack(facade_.files.begin()->second, packed_.data(), nullptr);
    packed_.make_read_only();
    facade_.files.clear();
}

Problem LoadedNetwork::problem_of(size_t call) const {
    return network_.program.calls[call].at(sizes_);
}

KernelFunctions LoadedNetwork::kernel_of(size_t call) const {
    return load_kernel(library_.path(), network_.kernels[network_.kernel_of_call[call]].name,
                       problem_of(call));
}

std::shared_ptr<LoadedNetwork::Memory> LoadedNetwork::memory_for(const std::vector<std::string> &inputs,
                                                                 Guard guard,
                                                                 const tw_context *context) const {
    auto memory = std::make_shared<Memory>();
    for (const std::string &bytes : inputs) {
        const GuardedMemory &input = memory->inputs.emplace_back(bytes.size(), guard);
        std::memcpy(input.data(), bytes.data(), bytes.size());
        input.make_read_only();
        memory->list.push_back(input.data());
    }
    memory->list.push_back(packed_.data());
    const auto add_written = [&](size_t bytes) {
        memory->list.push_back(memory->written.emplace_back(bytes, guard).data());
    };
    add_written(functions_.workspace_bytes(context));
    for (const network::Argument &output : network_.program.outputs) {
        add_written(value_of(product_of(output.shape)) * element_bytes(output.type));
    }
    return memory;
}

std::vector<std::string> LoadedNetwork::run(const std::vector<std::string> &inputs, Guard guard,
                                            const tw_context *context) const {
    const std::shared_ptr<Memory> memory = memory_for(inputs, guard, context);
    functions_.call(memory->list, context);
    memory->written.pop_front();
    std::vector<std::string> outputs;
    for (const GuardedMemory &output : memory->written) {
        outputs.emplace_back(static_cast<const char *>(output.data()), output.bytes().size());
    }
    return outputs;
}

std::function<void()> LoadedNetwork::repeatable_call(const std::vector<std::string> &inputs,
                                                     int threads) const {
    const tw_context context = context_with_threads(threads);
    return [this, context, memory = memory_for(inputs, Guard::before, &context)] {
        functions_.call(memory->list, &context);
    };
}

}  // namespace tilewright
