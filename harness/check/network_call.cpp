#include "harness/check/network_call.h"

#include <cstring>

namespace tilewright {

// The list follows the order of the function's parameters.
struct LoadedNetwork::Memory {
    std::list<GuardedMemory> inputs, written;
    Shape found;
    std::vector<Passed> list;

    void add(Passed::Kind kind, std::span<std::byte> bytes) {
        list.push_back({kind, bytes.size(), bytes.data()});
    }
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

NetworkFunctions LoadedNetwork::bind() const {
    return {emulator_ != nullptr ? emulator_->caller_of(library_.path())
                                 : caller_of(SharedLibrary(library_.path())),
            network_.name, fields()};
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
    const std::string &name = network_.kernels[network_.kernel_of_call[call]].name;
    return emulator_ != nullptr ? emulator_->load(library_.path(), name, problem_of(call))
                                : load_kernel(library_.path(), name, problem_of(call));
}

std::shared_ptr<LoadedNetwork::Memory> LoadedNetwork::memory_for(const std::vector<std::string> &inputs,
                                                                 Guard guard,
                                                                 const tw_context *context) const {
    auto memory = std::make_shared<Memory>();
    for (const std::string &bytes : inputs) {
        const GuardedMemory &input = memory->inputs.emplace_back(bytes.size(), guard);
        std::memcpy(input.data(), bytes.data(), bytes.size());
        input.make_read_only();
        memory->add(Passed::read, input.bytes());
    }
    memory->add(Passed::read, packed_.bytes());
    const auto add_written = [&](Passed::Kind kind, size_t bytes) {
        memory->add(kind, memory->written.emplace_back(bytes, guard).bytes());
    };
    add_written(Passed::scratch, functions_.workspace_bytes(context));
    for (const network::Argument &output : network_.program.outputs) {
        add_written(Passed::written, value_of(product_of(output.shape)) * element_bytes(output.type));
        memory->found.resize(memory->found.size() + std::max<size_t>(output.shape.size(), 1));
    }
    memory->found.resize(memory->found.size() + fields().size());
    if (network_.program.finds_sizes()) {
        memory->add(Passed::written, std::as_writable_bytes(std::span(memory->found)));
    }
    return memory;
}

std::vector<network::Array> LoadedNetwork::run(const std::vector<std::string> &inputs, Guard guard,
                                               const tw_context *context) const {
    const std::shared_ptr<Memory> memory = memory_for(inputs, guard, context);
    require_ok(functions_.call(memory->list, context) ? TW_OK : TW_NEEDS_MORE);
    const network::Program &program = network_.program;
    auto extents = memory->found.begin() + std::ssize(fields());
    auto written = memory->written.begin();
    std::vector<network::Array> outputs;
    for (const auto &[name, most, type] : program.outputs) {
        const Shape shape =
            program.finds_sizes() ? Shape(extents, extents + std::ssize(most)) : value_of(most);
        extents += std::max<int64_t>(std::ssize(most), 1);
        const auto *bytes = static_cast<const char *>((++written)->data());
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
