// Kernels for a CPU that this is not, run under an emulator such as qemu-user.
#pragma once

#include "compiler/library.h"
#include "harness/check/loaded_kernel.h"

namespace tilewright {

class Emulator {
public:
    // `command` runs the program that follows it.
    Emulator(std::vector<std::string> command, Isa isa, const GenerationOptions &options);

    // As `load_kernel`. The functions must not outlive this.
    KernelFunctions load(const std::filesystem::path &library, const std::string &name,
                         const Problem &problem) const;

private:
    std::vector<std::string> command_;
    TemporaryFolder folder_;
};

}  // namespace tilewright
