#include "harness/check/network_call.h"

#include <cstring>

namespace tilewright {

CallMemory::CallMemory(const std::vector<std::string> &inputs, Passed packed, size_t workspace_bytes,
                       Guard guard)
    : guard_(guard) {
    for (const std::string &bytes : inputs) {
        add_written(Passed::read, bytes.size());
        std::ranges::copy(std::as_bytes(std::span(bytes)), blocks_.back().bytes().begin());
        blocks_.back().make_read_only();
    }
    list.push_back(packed);
    add_written(Passed::scratch, workspace_bytes);
}

const void *CallMemory::add_written(Passed::Kind kind, size_t bytes) {
    list.push_back({kind, bytes, blocks_.emplace_back(bytes, guard_).bytes().data()});
    return list.back().data;
}

struct LoadedNetwork::Memory : CallMemory {
    using CallMemory::CallMemory;

    std::vector<const void *> outputs;
    Shape found;
};

LoadedNetwork::LoadedNetwork(const PlannedNetwork &network, const GenerationOptions &options, Shape sizes,
                             const Emulator *emulator)
    : network_(network),
      sizes_(network.program.unknowns.with_found(std::move(sizes))),
      facade_(network_facade(network)),
      library_(network.kernels, options, &facade_),
      emulator_(emulator),
      functions_(bind()),
      packed_(functions_.packed_bytes(), Guard::after) {
    functions_.pack(facade_.files.begin()->second, packed_.data(), nullptr);
    packed_.make_read_only();
    facade_.files.clear();
}

LibraryCaller LoadedNetwork::caller() const {
    return emulator_ != nullptr ? emulator_->caller_of(library_.path())
                                : caller_of(SharedLibrary(library_.path()));
}

void LoadedNetwork::make_room_for(const std::vector<std::string> &inputs) {
    for (auto memory = memory_for(inputs, Guard::after, nullptr); !functions_.call(memory->list, nullptr);
         memory = memory_for(inputs, Guard::after, nullptr)) {
        std::copy_n(memory->found.begin(), fields().size(), sizes_.begin());
        functions_ = bind();
    }
}

void LoadedNetwork::note_result(size_t call, const void *result) {
    if (const std::optional<int> number = network_.program.calls[call].finds) {
        std::memcpy(&sizes_[network::Unknowns::first_found + *number], result, sizeof(int64_t));
    }
}

Problem LoadedNetwork::problem_of(size_t call) const {
    return network_.program.calls[call].at(sizes_);
}

KernelFunctions LoadedNetwork::kernel_of(size_t call) const {
    const std::string &name = network_.kernel_of(call).name;
    return emulator_ != nullptr ? emulator_->load(library_.path(), name, problem_of(call))
                                : load_kernel(library_.path(), name, problem_of(call));
}

std::shared_ptr<LoadedNetwork::Memory> LoadedNetwork::memory_for(const std::vector<std::string> &inputs,
                                                                 Guard guard,
                                                                 const tw_context *context) const {
    auto memory = std::make_shared<Memory>(inputs, packed(), functions_.workspace_bytes(context), guard);
    for (const network::Argument &output : network_.program.outputs) {
        memory->outputs.push_back(memory->add_written(
            Passed::written, value_of(product_of(output.shape)) * element_bytes(output.type)));
        memory->found.resize(memory->found.size() + std::max<size_t>(output.shape.size(), 1));
    }
    memory->found.resize(memory->found.size() + fields().size());
    if (network_.program.finds_sizes()) {
        memory->list.push_back(
            {Passed::written, std::span(memory->found).size_bytes(), memory->found.data()});
    }
    return memory;
}

std::vector<network::Array> LoadedNetwork::run(const std::vector<std::string> &inputs, Guard guard,
                                               const tw_context *context) const {
    const std::shared_ptr<Memory> memory = memory_for(inputs, guard, context);
    require_ok(functions_.call(memory->list, context) ? TW_OK : TW_NEEDS_MORE);
    const network::Program &program = network_.program;
    auto extents = memory->found.begin() + std::ssize(fields());
    std::vector<network::Array> outputs;
    for (const auto &[name, most, type] : program.outputs) {
        const Shape shape =
            program.finds_sizes() ? Shape(extents, extents + std::ssize(most)) : value_of(most);
        extents += std::max<int64_t>(std::ssize(most), 1);
        const auto *bytes = static_cast<const char *>(memory->outputs[outputs.size()]);
        outputs.emplace_back(shape, type,
                             std::string(bytes, saturating_product(shape) * element_bytes(type)));
    }
    return outputs;
}

std::function<void()> LoadedNetwork::repeatable_call(const std::vector<std::string> &inputs,
                                                     int threads) const {
    const tw_context context = context_with_threads(threads);
    return [this, context, memory = memory_for(inputs, Guard::before, &context)] {
        std::ignore = functions_.call(memory->list, &context);
    };
}

}  // namespace tilewright
