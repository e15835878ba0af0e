#include "harness/check/loaded_kernel.h"

#include <algorithm>

namespace tilewright {
namespace {

void fill(const GuardedMemory &memory, const Storage &storage, const Tensor &tensor) {
    storage.store(tensor, memory.bytes());
    memory.make_read_only();
}

}  // namespace

GuardedTensors::GuardedTensors(const Problem &problem, const Operands &operands, Guard guard, Sharing sharing)
    : storages(problem),
      guard(guard),
      source(storages.source.bytes(), guard),
      weight(storages.weight ? storages.weight->bytes() : 0, guard),
      bias(storages.bias ? storages.bias->bytes() : 0, guard),
      weight_zero_point(storages.weight_zero_point ? storages.weight_zero_point->bytes() : 0, guard),
      result(storages.result.bytes(), guard, sharing),
      second_result(storages.second_result ? storages.second_result->bytes() : 0, guard) {
    fill(source, storages.source, operands.source);
    if (storages.weight) {
        fill(weight, *storages.weight, operands.weight);
    }
    if (storages.bias) {
        fill(bias, *storages.bias, operands.bias);
    }
    if (storages.weight_zero_point) {
        fill(weight_zero_point, *storages.weight_zero_point, operands.weight_zero_point);
    }
    for (size_t i = 0; i < storages.others.size(); ++i) {
        fill(others.emplace_back(storages.others[i].bytes(), guard), storages.others[i], operands.others[i]);
        other_pointers.push_back(others.back().data());
    }
}

KernelCall::KernelCall(std::shared_ptr<const GuardedTensors> tensors, KernelFunctions functions)
    : functions_(std::move(functions)),
      tensors_(std::move(tensors)),
      packed_(functions_.pack ? functions_.packed_size() : 0, tensors_->guard) {
    if (functions_.pack) {
        require_ok(functions_.pack(
            {tensors_->weight.data(), tensors_->bias.data(), tensors_->weight_zero_point.data()},
            packed_.data(), nullptr));
        packed_.make_read_only();
    }
}

KernelCall::KernelCall(const Problem &problem, KernelFunctions functions, const Operands &operands,
                       Guard guard)
    : KernelCall(std::make_shared<GuardedTensors>(problem, operands, guard), std::move(functions)) {}

tw_status KernelCall::try_run(const tw_context *context) const {
    return functions_.compute(
        {tensors_->source.data(), (functions_.pack ? packed_ : tensors_->weight).data(),
         tensors_->result.data(), tensors_->second_result.data(), tensors_->other_pointers},
        context);
}

std::optional<Tensor> KernelCall::second_result() const {
    const std::optional<Storage> &storage = tensors_->storages.second_result;
    return storage ? std::optional(storage->load(tensors_->second_result.bytes())) : std::nullopt;
}

Tensor KernelCall::fresh_result(const tw_context *context) const {
    std::ranges::fill(result_bytes(), std::byte{0xff});
    std::ranges::fill(second_result_bytes(), std::byte{0xff});
    run(context);
    return result();
}

void KernelCall::run(const tw_context *context) const {
    require_ok(try_run(context));
}

}  // namespace tilewright
