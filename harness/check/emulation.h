// Libraries for another CPU or system, run under an emulator such as qemu-user, Wine or Node.
#pragma once

#include "compiler/library.h"
#include "harness/check/conversation.h"
#include "harness/check/loaded_kernel.h"

namespace tilewright {

class Emulator {
public:
    // `command` runs the program that follows it.
    Emulator(std::vector<std::string> command, const Target &target, const GenerationOptions &options);

    // Calls a function that returns a status or a size, with the shape before the arguments if there is one.
    // Of the context, only the number of threads is passed.
    uint64_t call(const std::filesystem::path &library, const std::string &function, const Shape &shape,
                  std::vector<Passed> arguments, const tw_context *context = nullptr) const;

    // As `load_kernel` and `caller_of`. The functions must not outlive this.
    KernelFunctions load(const std::filesystem::path &library, const std::string &name,
                         const Problem &problem) const;
    LibraryCaller caller_of(const std::filesystem::path &library) const;

private:
    std::vector<std::string> command_;
    TemporaryFolder folder_;
    // An emulator takes far longer to start than a call does, so it is kept for the library's next one.
    mutable std::filesystem::path running_library_;
    mutable std::unique_ptr<Conversation> running_;
};

}  // namespace tilewright
