#pragma once

#include "cli/request.h"
#include "harness/check/check.h"
#include "harness/check/emulation.h"

namespace tilewright {

// Returns null if the request names none. Refuses a target that then cannot run.
std::unique_ptr<Emulator> emulator_for(const Request &request);

// This generates kernels and makes them callable, either in this process or under the request's emulator.
class RunnableKernels {
public:
    // Refuses kernels of another architecture or system if there is no emulator.
    RunnableKernels(std::span<const Kernel> kernels, const Request &request);

    // Gives a kernel's functions at the sizes of `problem`. It throws if the kernel could not be generated.
    KernelFunctions load(size_t kernel, const Problem &problem) const;
    Promise promise(size_t kernel) const;

private:
    std::span<const Kernel> kernels_;
    std::unique_ptr<Emulator> emulator_;
    TemporaryLibrary library_;
};

}  // namespace tilewright
