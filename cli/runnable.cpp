#include "cli/runnable.h"

namespace tilewright {

std::unique_ptr<Emulator> emulator_for(const Request &request) {
    const Target target = targets_named(request.target, request.system).front();
    if (!request.emulator.empty()) {
        return std::make_unique<Emulator>(shell_words(request.emulator), target,
                                          request.generation_options());
    }
    if (!target.is_native()) {
        refuse("code for {} cannot run here; give --emulator, as in \"{}\"", target.description(),
               facts_of(target.system).usual_emulator);
    }
    return nullptr;
}

RunnableKernels::RunnableKernels(std::span<const Kernel> kernels, const Request &request)
    : kernels_(kernels), emulator_(emulator_for(request)), library_(kernels, request.generation_options()) {}

KernelFunctions RunnableKernels::load(size_t kernel, const Problem &problem) const {
    require_generated(kernels_[kernel], library_.generated(kernel));
    return emulator_ ? emulator_->load(library_.path(), kernels_[kernel].name, problem)
                     : load_kernel(library_.path(), kernels_[kernel].name, problem);
}

// An emulator may pick any variant.
Promise RunnableKernels::promise(size_t kernel) const {
    const Problem &problem = kernels_[kernel].problem;
    Promise loosest = promise_of(problem, kernels_[kernel].plan());
    for (const Variant &variant : kernels_[kernel].variants) {
        if (emulator_ && tolerance_of(variant.plan) > loosest.on_normal_data) {
            loosest = promise_of(problem, variant.plan);
        }
    }
    return loosest;
}

}  // namespace tilewright
