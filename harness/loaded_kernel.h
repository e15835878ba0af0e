// Calls a generated kernel through its C interface, as any user would.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "harness/guarded_memory.h"
#include "harness/storage.h"
#include "runtime/types.h"

namespace tilewright {

// A kernel's functions, whatever its types. A pad has only `compute`, which ignores `packed`.
struct KernelFunctions {
    std::function<size_t()> packed_size;
    std::function<tw_status(const void *weight, const void *bias, void *packed, const tw_context *)> pack;
    std::function<tw_status(const void *source, const void *packed, void *result, const tw_context *)>
        compute;
};

// The shared library stays loaded as long as the functions exist.
KernelFunctions load_kernel(const std::filesystem::path &library, const std::string &name,
                            const Problem &problem);

tw_context context_with_threads(int threads);

// A kernel with its operands laid out between guard pages, read-only, and its weights packed.
class KernelCall {
public:
    KernelCall(const Problem &problem, KernelFunctions functions, const Operands &operands,
               Guard guard = Guard::before);

    tw_status try_run(const tw_context *context) const;
    void run(const tw_context *context = nullptr) const;  // Throws unless the status is TW_OK.

    const Storage &result_storage() const { return storages_.result; }
    std::span<const std::byte> source_bytes() const { return source_.bytes(); }
    std::span<std::byte> result_bytes() const { return result_.bytes(); }
    Tensor result() const { return storages_.result.load(result_.bytes()); }

private:
    KernelFunctions functions_;
    Storages storages_;
    GuardedMemory source_, packed_, result_;
};

}  // namespace tilewright
