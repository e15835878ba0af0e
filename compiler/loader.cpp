#include "compiler/loader.h"

#include <dlfcn.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "problem/dynamic.h"
#include "support/words.h"

namespace tilewright {
namespace {

// The shape, the operands and the context.
constexpr size_t most_pointers = most_step_operands + 6;

template <typename Result, size_t... Index>
Result call_with(void *function, [[maybe_unused]] const void *const *pointers,
                 std::index_sequence<Index...> /*indices*/) {
    return reinterpret_cast<Result (*)(decltype(+pointers[Index])...)>(function)(pointers[Index]...);
}

// One of a kernel's C functions, all of whose parameters are pointers. It keeps its library loaded.
class BoundFunction {
public:
    BoundFunction(SharedLibrary library, const std::string &name, std::vector<int64_t> shape)
        : library_(std::move(library)), function_(library_.function(name)), shape_(std::move(shape)) {}

    // `fill` is given a function that appends one pointer to those that follow the shape.
    template <typename Result, typename Fill>
    Result call(const Fill &fill) const {
        std::array<const void *, most_pointers> pointers = {shape_.data()};
        size_t count = shape_.empty() ? 0 : 1;
        fill([&](const void *pointer) { pointers.at(count++) = pointer; });
        return call_with_count<Result>(pointers.data(), count);
    }

private:
    template <typename Result, size_t Count = 0>
    Result call_with_count(const void *const *pointers, size_t count) const {
        if constexpr (Count < most_pointers) {
            if (count > Count) {
                return call_with_count<Result, Count + 1>(pointers, count);
            }
        }
        return call_with<Result>(function_, pointers, std::make_index_sequence<Count>());
    }

    SharedLibrary library_;
    void *function_;
    std::vector<int64_t> shape_;
};

// Returns the pointer for a role. For the indices or an operand, it pops the next of `arguments.others`.
const void *take_pointer(KernelArguments &arguments, Role role) {
    switch (role) {
    case Role::source: return arguments.source;
    case Role::second_source:
    case Role::packed: return arguments.weights;
    case Role::result: return arguments.result;
    case Role::second_result: return arguments.second_result;
    default:
        return arguments.others.empty()
                   ? nullptr
                   : std::exchange(arguments.others, arguments.others.subspan(1)).front();
    }
}

void *require_found(void *found) {
    if (found == nullptr) {
        throw std::runtime_error(dlerror());
    }
    return found;
}

}  // namespace

SharedLibrary::SharedLibrary(const std::filesystem::path &path)
    : handle_(require_found(dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL)),
              dlclose) {}

void *SharedLibrary::function(const std::string &name) const {
    return require_found(dlsym(handle_.get(), name.c_str()));
}

void require_loadable_in(const std::filesystem::path &temporary_folder) {
    struct statvfs status{};
    if (statvfs(temporary_folder.c_str(), &status) == 0 && (status.f_flag & ST_NOEXEC) != 0) {
        throw std::runtime_error(fmt::format(
            "cannot load kernels from {}, which is mounted noexec; set TMPDIR to a folder that is not",
            printable(temporary_folder.parent_path().string())));
    }
}

KernelFunctions load_kernel(const std::filesystem::path &library, const std::string &name,
                            const Problem &problem) {
    const SharedLibrary loaded(library);
    const auto bind = [&](const char *suffix) {
        return BoundFunction(loaded, name + suffix, shape_values(problem));
    };

    KernelFunctions functions;
    functions.call = [kernel = bind("")](std::span<void *const> pointers, const tw_context *context) {
        return kernel.call<tw_status>([&](const auto &append) {
            std::ranges::for_each(pointers, append);
            append(context);
        });
    };
    functions.compute = [kernel = bind(""), operands = call_operands(problem)](KernelArguments arguments,
                                                                               const tw_context *context) {
        return kernel.call<tw_status>([&](const auto &append) {
            for (const Operand &operand : operands) {
                append(take_pointer(arguments, operand.role));
            }
            append(context);
        });
    };
    if (problem.packs_weights()) {
        functions.packed_size = [size = bind("_packed_size")] {
            return size.call<size_t>([](const auto & /*append*/) {});
        };
        functions.pack = [pack = bind("_pack")](const void *weight, const void *bias, const void *packed,
                                                const tw_context *context) {
            return pack.call<tw_status>([&](const auto &append) {
                std::ranges::for_each(std::array<const void *, 4>{weight, bias, packed, context}, append);
            });
        };
    }
    return functions;
}

std::vector<void *> pointers_of(KernelArguments arguments, std::span<const Operand> operands) {
    std::vector<void *> pointers;
    pointers.reserve(operands.size());
    for (const Operand &operand : operands) {
        pointers.push_back(const_cast<void *>(take_pointer(arguments, operand.role)));
    }
    return pointers;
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
