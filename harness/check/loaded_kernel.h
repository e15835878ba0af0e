// Calls a generated kernel through its C interface, as any user would.
#pragma once

#include <list>
#include <memory>

#include "compiler/loader.h"
#include "harness/check/guarded_memory.h"
#include "harness/check/storage.h"

namespace tilewright {

// A problem's tensors between guard pages, the operands read-only. Several kernels can take turns on them.
struct GuardedTensors {
    Storages storages;
    Guard guard;
    GuardedMemory source, weight, bias, weight_zero_point, result, second_result;
    std::list<GuardedMemory> others;
    std::vector<const void *> other_pointers;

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

    std::span<std::byte> second_result_bytes() const { return tensors_->second_result.bytes(); }
    std::optional<Tensor> second_result() const;

    // Runs it on a result that was all NaN.
    Tensor fresh_result(const tw_context *context = nullptr) const;

private:
    KernelFunctions functions_;
    std::shared_ptr<const GuardedTensors> tensors_;
    GuardedMemory packed_;
};

}  // namespace tilewright
