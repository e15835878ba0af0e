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

// The shared library stays loaded as long as the functions exist. An open problem gives them its typical
// sizes.
KernelFunctions load_kernel(const std::filesystem::path &library, const std::string &name,
                            const Problem &problem);

// The fields of its shape struct.
std::vector<int64_t> shape_values(const Problem &problem);

tw_context context_with_threads(int threads);

// A problem's tensors between guard pages, the operands read-only. Several kernels can take turns on them.
struct GuardedTensors {
    Storages storages;
    Guard guard;
    GuardedMemory source, weight, bias, result;

    GuardedTensors(const Problem &problem, const Operands &operands, Guard guard = Guard::before,
                   Sharing sharing = Sharing::none);
};

// A kernel with its tensors, and its weights packed.
class KernelCall {
public:
    KernelCall(std::shared_ptr<const GuardedTensors> tensors, KernelFunctions functions);
    KernelCall(const Problem &problem, KernelFunctions functions, const Operands &operands,
               Guard guard = Guard::before);

    tw_status try_run(const tw_context *context) const;
    void run(const tw_context *context = nullptr) const;  // Throws unless the status is TW_OK.

    const Storage &result_storage() const { return tensors_->storages.result; }
    std::span<const std::byte> source_bytes() const { return tensors_->source.bytes(); }
    std::span<std::byte> result_bytes() const { return tensors_->result.bytes(); }
    Tensor result() const { return result_storage().load(result_bytes()); }

    // Runs it on a result that was all NaN.
    Tensor fresh_result(const tw_context *context = nullptr) const;

private:
    KernelFunctions functions_;
    std::shared_ptr<const GuardedTensors> tensors_;
    GuardedMemory packed_;
};

}  // namespace tilewright
