#include "harness/loaded_kernel.h"

#include <dlfcn.h>

#include <stdexcept>

#include <fmt/format.h>

namespace tilewright {
namespace {

template <typename Function>
auto bind_symbol(const std::shared_ptr<void> &library, const std::string &name) {
    auto *function = reinterpret_cast<Function *>(dlsym(library.get(), name.c_str()));
    if (function == nullptr) {
        throw std::runtime_error(dlerror());
    }
    return [library, function](auto... arguments) { return function(arguments...); };
}

void require_ok(tw_status status) {
    if (status != TW_OK) {
        throw std::runtime_error(fmt::format("the kernel returned status {}", static_cast<int>(status)));
    }
}

void fill(const GuardedMemory &memory, const Storage &storage, const Tensor &tensor) {
    storage.store(tensor, memory.bytes());
    memory.make_read_only();
}

}  // namespace

KernelFunctions load_kernel(const std::filesystem::path &library, const std::string &name,
                            const Problem &problem) {
    void *handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
        throw std::runtime_error(dlerror());
    }
    const std::shared_ptr<void> loaded(handle, dlclose);
    using ThreeBuffers = tw_status(const void *, const void *, void *, const tw_context *);
    if (!problem.is_pad()) {
        return {bind_symbol<size_t()>(loaded, name + "_packed_size"),
                bind_symbol<ThreeBuffers>(loaded, name + "_pack"), bind_symbol<ThreeBuffers>(loaded, name)};
    }
    const auto pad = bind_symbol<tw_status(const void *, void *, const tw_context *)>(loaded, name);
    return {
        {}, {}, [pad](const void *source, const void * /*packed*/, void *result, const tw_context *context) {
            return pad(source, result, context);
        }};
}

tw_context context_with_threads(int threads) {
    tw_context context{};
    context.size = sizeof context;
    context.threads = threads;
    return context;
}

KernelCall::KernelCall(const Problem &problem, KernelFunctions functions, const Operands &operands,
                       Guard guard)
    : functions_(std::move(functions)),
      storages_(problem),
      source_(storages_.source.bytes(), guard),
      packed_(problem.is_pad() ? 0 : functions_.packed_size(), guard),
      result_(storages_.result.bytes(), guard) {
    fill(source_, storages_.source, operands.source);
    if (!storages_.weight) {
        return;
    }
    const GuardedMemory weight(storages_.weight->bytes(), guard);
    const GuardedMemory bias(storages_.bias ? storages_.bias->bytes() : 0, guard);
    fill(weight, *storages_.weight, operands.weight);
    if (storages_.bias) {
        fill(bias, *storages_.bias, operands.bias);
    }
    require_ok(functions_.pack(weight.data(), bias.data(), packed_.data(), nullptr));
    packed_.make_read_only();
}

tw_status KernelCall::try_run(const tw_context *context) const {
    return functions_.compute(source_.data(), packed_.data(), result_.data(), context);
}

void KernelCall::run(const tw_context *context) const {
    require_ok(try_run(context));
}

}  // namespace tilewright
