#include "compiler/loader.h"

#include <dlfcn.h>

#include <memory>
#include <stdexcept>

#include <fmt/format.h>

#include "problem/dynamic.h"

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

}  // namespace

KernelFunctions load_kernel(const std::filesystem::path &library, const std::string &name,
                            const Problem &problem) {
    void *handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
        throw std::runtime_error(dlerror());
    }
    const std::shared_ptr<void> loaded(handle, dlclose);
    const std::vector<int64_t> shape = shape_values(problem);

    using In = const void *;
    using Out = void *;
    using Context = const tw_context *;
    KernelFunctions functions;
    if (problem.is_pad()) {
        functions.compute = [pad = bind_symbol<tw_status, In, Out, Context>(loaded, name, shape)](
                                const KernelArguments &with, Context context) {
            return pad(with.source, with.result, context);
        };
    } else if (problem.is_weight_gradient()) {
        functions.compute = [sum = bind_symbol<tw_status, In, In, Out, Out, Context>(loaded, name, shape)](
                                const KernelArguments &with, Context context) {
            return sum(with.source, with.weights, with.result, with.grad_bias, context);
        };
    } else {
        functions.packed_size = bind_symbol<size_t>(loaded, name + "_packed_size", shape);
        functions.pack = bind_symbol<tw_status, In, In, Out, Context>(loaded, name + "_pack", shape);
        functions.compute = [convolve = bind_symbol<tw_status, In, In, Out, Context>(loaded, name, shape)](
                                const KernelArguments &with, Context context) {
            return convolve(with.source, with.weights, with.result, context);
        };
    }
    return functions;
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

void require_ok(tw_status status) {
    switch (status) {
    case TW_OK: return;
    case TW_OUT_OF_MEMORY: throw std::bad_alloc();
    case TW_UNSUPPORTED_CPU: throw std::runtime_error("this CPU lacks instructions that the kernel needs");
    case TW_WRONG_PACKED:
        throw std::runtime_error("the weights were packed for another kernel, or other sizes");
    default: throw std::runtime_error(fmt::format("the kernel returned status {}", static_cast<int>(status)));
    }
}

}  // namespace tilewright
