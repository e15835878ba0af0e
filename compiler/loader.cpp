#include "compiler/loader.h"

#include <dlfcn.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "problem/dynamic.h"
#include "runtime/status.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

// A network has up to 64 inputs, 64 outputs and a few more parameters, and a kernel has fewer.
constexpr size_t most_arguments = 136;

// On every system that we run on, a pointer and an integer of 64 bits are passed alike.
class ArgumentList {
public:
    void add(uint64_t number) { words_.at(count_++) = number; }
    void add(const void *pointer) { add(std::bit_cast<uint64_t>(pointer)); }
    void add(const std::ranges::range auto &pointers) {
        for (const void *pointer : pointers) {
            add(pointer);
        }
    }

    template <typename Result>
    Result call(void *function) const {
        static constexpr auto callers = []<size_t... Count>(std::index_sequence<Count...>) {
            return std::array{&Caller<Result, std::make_index_sequence<Count>>::call...};
        }(std::make_index_sequence<most_arguments + 1>());
        return callers[count_](function, words_.data());
    }

private:
    template <typename Result, typename Indices>
    struct Caller;
    template <typename Result, size_t... Index>
    struct Caller<Result, std::index_sequence<Index...>> {
        static Result call(void *function, [[maybe_unused]] const uint64_t *words) {
            return reinterpret_cast<Result (*)(decltype(+words[Index])...)>(function)(words[Index]...);
        }
    };

    std::array<uint64_t, most_arguments> words_{};
    size_t count_ = 0;
};

// One of a kernel's C functions, with its shape struct, if it takes one. It keeps its library loaded.
class BoundFunction {
public:
    BoundFunction(SharedLibrary library, const std::string &name, std::vector<int64_t> shape)
        : library_(std::move(library)), function_(library_.function(name)), shape_(std::move(shape)) {}

    // The arguments follow the shape. Each is a pointer, or a range of pointers.
    template <typename Result>
    Result call(const auto &...arguments) const {
        ArgumentList list;
        if (!shape_.empty()) {
            list.add(shape_.data());
        }
        (list.add(arguments), ...);
        return list.call<Result>(function_);
    }

private:
    SharedLibrary library_;
    void *function_;
    std::vector<int64_t> shape_;
};

// The shape has been checked, so a size of zero means that the target cannot address it.
size_t as_size(uint64_t result) {
    if (result == 0) {
        refuse("the network needs more memory than the target can address");
    }
    return result;
}

bool is_of_shape(tw_status status) {
    return status >= TW_BAD_SIZE && status <= TW_TOO_LARGE;
}

void require_streamed(uint64_t result) {
    if (is_of_shape(as_status(result))) {
        refuse("at the stream's length, {}", tw_status_text(as_status(result)));
    }
    require_ok(as_status(result));
}

Passed room_in(Shape &numbers) {
    return {Passed::written, numbers.size() * sizeof(int64_t), numbers.data()};
}

Passed passed_length(int64_t length) {
    return {Passed::int64, static_cast<uint64_t>(length)};
}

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

LibraryCaller caller_of(SharedLibrary library) {
    return [library = std::move(library)](const std::string &function, const std::vector<Passed> &arguments,
                                          const tw_context *context) {
        ArgumentList list;
        for (const Passed &one : arguments) {
            list.add(one.is_number()
                         ? one.value
                         : std::bit_cast<uint64_t>(one.kind == Passed::context ? context : one.data));
        }
        return list.call<uint64_t>(library.function(function));
    };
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
        return kernel.call<tw_status>(pointers, context);
    };
    functions.compute = [kernel = bind(""), operands = problem->operands()](KernelArguments arguments,
                                                                            const tw_context *context) {
        // Benchmarks time this call, so it does not allocate, as `pointers_of` would.
        std::array<const void *, most_arguments> pointers{};
        std::ranges::transform(operands, pointers.begin(),
                               [&](const Operand &operand) { return take_pointer(arguments, operand.role); });
        return kernel.call<tw_status>(std::span(pointers).first(operands.size()), context);
    };
    if (problem->packs_weights()) {
        functions.packed_size = [size = bind("_packed_size")] { return size.call<size_t>(); };
        functions.pack = [pack = bind("_pack"), count = problem->weights().size()](
                             const KernelWeights &weights, const void *packed, const tw_context *context) {
            const std::array pointers = weights.in_order();
            return pack.call<tw_status>(std::span(pointers).first(count), packed, context);
        };
    }
    return functions;
}

ShapedFunctions::ShapedFunctions(LibraryCaller library, std::string name, Shape shape)
    : library_(std::move(library)), name_(std::move(name)), shape_(std::move(shape)) {
    std::array<char, 4096> why{};
    const std::vector<Passed> room = {{Passed::written, why.size(), why.data()},
                                      {Passed::number, why.size()}};
    if (!shape_.empty() && as_status(at_shape("_check_shape", room, nullptr)) != TW_OK) {
        refuse("{}", why.data());
    }
}

uint64_t ShapedFunctions::at_shape(const char *suffix, std::vector<Passed> arguments,
                                   const tw_context *context) const {
    if (!shape_.empty()) {
        arguments.insert(arguments.begin(), {Passed::read, shape_.size() * sizeof(int64_t), shape_.data()});
    }
    return result_of(suffix, std::move(arguments), context);
}

uint64_t ShapedFunctions::result_of(const char *suffix, std::vector<Passed> arguments,
                                    const tw_context *context) const {
    return library_(name_ + suffix, std::move(arguments), context);
}

size_t NetworkFunctions::packed_bytes() const {
    return as_size(at_shape("_packed_size", {}, nullptr));
}

void NetworkFunctions::pack(std::string_view weights_file, void *packed, const tw_context *context) const {
    require_ok(as_status(at_shape("_pack",
                                  {{Passed::read, weights_file.size(), std::span(weights_file).data()},
                                   {Passed::number, weights_file.size()},
                                   {Passed::written, packed_bytes(), packed},
                                   {Passed::context}},
                                  context)));
}

size_t ShapedFunctions::workspace_bytes(const tw_context *context) const {
    return as_size(at_shape("_workspace_size", {{Passed::context}}, context));
}

bool NetworkFunctions::call(std::vector<Passed> arguments, const tw_context *context) const {
    arguments.push_back({Passed::context});
    const tw_status status = as_status(at_shape("", std::move(arguments), context));
    // The shape has been checked, so these are the data's doing.
    if (is_of_shape(status)) {
        refuse("with a size that comes from the data, {}", tw_status_text(status));
    }
    require_ok(status == TW_NEEDS_MORE ? TW_OK : status);
    return status == TW_OK;
}

std::vector<Shape> ShapedFunctions::shapes(const char *suffix, const Shape &ranks) const {
    std::vector<Shape> all;
    std::vector<Passed> arrays;
    for (const int64_t rank : ranks) {
        arrays.push_back(room_in(all.emplace_back(rank + 1)));  // Even a scalar's array must not be NULL.
    }
    require_ok(as_status(at_shape(suffix, arrays, nullptr)));
    for (Shape &shape : all) {
        shape.pop_back();
    }
    return all;
}

size_t StreamFunctions::state_bytes() const {
    return as_size(at_shape("_state_size", {}, nullptr));
}

void StreamFunctions::start(Passed state, std::vector<Passed> tensors, const tw_context *context) const {
    tensors.insert(tensors.begin(), state);
    tensors.push_back({Passed::context});
    require_ok(as_status(at_shape("_start", std::move(tensors), context)));
}

Shape StreamFunctions::lengths(Passed state, int64_t length, size_t outputs) const {
    Shape all(outputs);
    require_streamed(result_of("_lengths", {state, passed_length(length), room_in(all)}, nullptr));
    return all;
}

Shape StreamFunctions::advance(Passed state, int64_t length, std::vector<Passed> tensors, size_t outputs,
                               const tw_context *context) const {
    const bool ends = length == TW_STREAM_END;
    Shape all(outputs);
    tensors.insert(tensors.begin(), ends ? 0 : 1, passed_length(length));
    tensors.insert(tensors.begin(), state);
    tensors.insert(tensors.end(), {room_in(all), {Passed::context}});
    require_streamed(result_of(ends ? "_finish" : "_push", std::move(tensors), context));
    return all;
}

std::map<std::string, std::string> network_metadata(const SharedLibrary &library, const std::string &name) {
    const auto entry = reinterpret_cast<int (*)(size_t, const char **, size_t *)>(
        library.function(name + "_metadata_entry"));
    std::map<std::string, std::string> all;
    std::array<const char *, 2> texts{};
    std::array<size_t, 2> bytes{};
    for (size_t index = 0; entry(index, texts.data(), bytes.data()) != 0; ++index) {
        all.emplace(std::string(texts[0], bytes[0]), std::string(texts[1], bytes[1]));
    }
    return all;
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
    if (status == TW_OUT_OF_MEMORY) {
        throw std::bad_alloc();
    }
    if (status == TW_BAD_INDEX || status == TW_BAD_WEIGHT || status == TW_OVER_LIMIT) {
        refuse("{}", tw_status_text(status));
    }
    if (status != TW_OK) {
        throw std::runtime_error(tw_status_text(status));
    }
}

}  // namespace tilewright
