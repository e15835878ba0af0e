#include "harness/loaded_kernel.h"

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "problem/open.h"

namespace tilewright {
namespace {

template <typename Result, typename... Arguments>
std::function<Result(Arguments...)> bind_symbol(const std::shared_ptr<void> &library, const std::string &name,
                                                const std::vector<int64_t> &shape) {
    void *function = dlsym(library.get(), name.c_str());
    if (function == nullptr) {
        throw std::runtime_error(dlerror());
    }
    return [library, function, shape](Arguments... arguments) {
        return shape.empty() ? reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...)
                             : reinterpret_cast<Result (*)(const void *, Arguments...)>(function)(
                                   shape.data(), arguments...);
    };
}

void require_ok(tw_status status) {
    if (status != TW_OK) {
        throw std::runtime_error(
            status == TW_UNSUPPORTED_CPU
                ? "this CPU lacks instructions that the kernel needs"
                : fmt::format("the kernel returned status {}", static_cast<int>(status)));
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
    const std::vector<int64_t> shape = shape_values(problem);
    if (!problem.is_pad()) {
        constexpr auto bind_buffers =
            bind_symbol<tw_status, const void *, const void *, void *, const tw_context *>;
        return {bind_symbol<size_t>(loaded, name + "_packed_size", shape),
                bind_buffers(loaded, name + "_pack", shape), bind_buffers(loaded, name, shape)};
    }
    const auto pad = bind_symbol<tw_status, const void *, void *, const tw_context *>(loaded, name, shape);
    return {
        {}, {}, [pad](const void *source, const void * /*packed*/, void *result, const tw_context *context) {
            return pad(source, result, context);
        }};
}

std::vector<int64_t> shape_values(const Problem &problem) {
    std::vector<int64_t> values;
    for (const ShapeField &field : shape_fields(problem)) {
        values.push_back(field.value);
    }
    return values;
}

tw_context context_with_threads(int threads) {
    tw_context context{};
    context.size = sizeof context;
    context.threads = threads;
    return context;
}

GuardedTensors::GuardedTensors(const Problem &problem, const Operands &operands, Guard guard, Sharing sharing)
    : storages(problem),
      guard(guard),
      source(storages.source.bytes(), guard),
      weight(storages.weight ? storages.weight->bytes() : 0, guard),
      bias(storages.bias ? storages.bias->bytes() : 0, guard),
      result(storages.result.bytes(), guard, sharing) {
    fill(source, storages.source, operands.source);
    if (storages.weight) {
        fill(weight, *storages.weight, operands.weight);
    }
    if (storages.bias) {
        fill(bias, *storages.bias, operands.bias);
    }
}

KernelCall::KernelCall(std::shared_ptr<const GuardedTensors> tensors, KernelFunctions functions)
    : functions_(std::move(functions)),
      tensors_(std::move(tensors)),
      packed_(functions_.pack ? functions_.packed_size() : 0, tensors_->guard) {
    if (functions_.pack) {
        require_ok(functions_.pack(tensors_->weight.data(), tensors_->bias.data(), packed_.data(), nullptr));
        packed_.make_read_only();
    }
}

KernelCall::KernelCall(const Problem &problem, KernelFunctions functions, const Operands &operands,
                       Guard guard)
    : KernelCall(std::make_shared<GuardedTensors>(problem, operands, guard), std::move(functions)) {}

tw_status KernelCall::try_run(const tw_context *context) const {
    return functions_.compute(tensors_->source.data(), packed_.data(), tensors_->result.data(), context);
}

Tensor KernelCall::fresh_result(const tw_context *context) const {
    std::ranges::fill(result_bytes(), std::byte{0xff});
    run(context);
    return result();
}

void KernelCall::run(const tw_context *context) const {
    require_ok(try_run(context));
}

}  // namespace tilewright
