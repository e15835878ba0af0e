#include "harness/check/network_call.h"

#include <dlfcn.h>

#include <cstring>

#include <fmt/ranges.h>

#include "problem/dynamic.h"

namespace tilewright {
namespace {

constexpr const char *call_with_list = "tw_call_network";

// A network may have any number of tensors, so the library gets one more function, which takes a list.
Facade facade_with_list_call(const PlannedNetwork &network) {
    std::string arguments = network.is_dynamic() ? "shape, " : "";
    for (size_t i = 0; i < network.program.inputs.size() + 2 + network.program.outputs.size(); ++i) {
        arguments += fmt::format("tw_list[{}], ", i);
    }
    const std::string function = fmt::format(
        "tw_status {}({}void **tw_list, const tw_context *tw_given) {{ return {}({}tw_given); }}\n",
        call_with_list, network.is_dynamic() ? "const void *shape, " : "", network.name, arguments);
    Facade facade = network_facade(network);
    facade.functions.emplace_back(call_with_list);
    facade.source = [function, source = facade.source](auto generated) {
        return source(generated) + function;
    };
    return facade;
}

}  // namespace

// The list follows the order of the function's parameters.
struct LoadedNetwork::Memory {
    std::list<GuardedMemory> inputs, written;
    std::vector<void *> list;
};

template <typename Result, typename... Arguments>
Result LoadedNetwork::call(const std::string &function, Arguments... arguments) const {
    void *address = dlsym(handle_.get(), function.c_str());
    return sizes_.empty() ? reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...)
                          : reinterpret_cast<Result (*)(const void *, Arguments...)>(address)(sizes_.data(),
                                                                                              arguments...);
}

LoadedNetwork::LoadedNetwork(const PlannedNetwork &network, const GenerationOptions &options, Shape sizes)
    : network_(network),
      sizes_(std::move(sizes)),
      facade_(facade_with_list_call(network)),
      library_(network.kernels, options, &facade_) {
    void *handle = dlopen(library_.path().c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
        throw std::runtime_error(dlerror());
    }
    handle_ = std::shared_ptr<void>(handle, dlclose);
    const auto bytes = call<size_t>(network.name + "_packed_size");
    if (bytes == 0) {
        refuse("the network cannot take the sizes {}", fmt::join(sizes_, ", "));
    }
    packed_ = std::make_unique<GuardedMemory>(bytes, Guard::after);
    const std::string &weights = facade_.files.begin()->second;
    require_ok(call<tw_status>(network.name + "_pack", weights.data(), weights.size(), packed_->data(),
                               static_cast<const tw_context *>(nullptr)));
    packed_->make_read_only();
    facade_.files.clear();
}

Problem LoadedNetwork::problem_of(size_t step) const {
    return network_.program.steps[step].at(sizes_);
}

KernelFunctions LoadedNetwork::kernel_of(size_t step) const {
    return load_kernel(library_.path(), network_.kernels[network_.kernel_of_step[step]].name,
                       problem_of(step));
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
    memory->list.push_back(packed_->data());
    const auto add_written = [&](size_t bytes) {
        memory->list.push_back(memory->written.emplace_back(bytes, guard).data());
    };
    add_written(call<size_t>(network_.name + "_workspace_size", context));
    for (const network::Argument &output : network_.program.outputs) {
        add_written(value_of(product_of(output.shape)) * element_bytes(output.type));
    }
    return memory;
}

std::vector<std::string> LoadedNetwork::run(const std::vector<std::string> &inputs, Guard guard,
                                            const tw_context *context) const {
    const std::shared_ptr<Memory> memory = memory_for(inputs, guard, context);
    require_ok(call<tw_status>(call_with_list, memory->list.data(), context));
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
        require_ok(call<tw_status>(call_with_list, memory->list.data(), &context));
    };
}

}  // namespace tilewright
