// Libraries for another CPU or system, run under an emulator such as qemu-user, Wine or Node.
#pragma once

#include "compiler/library.h"
#include "harness/check/conversation.h"
#include "harness/check/loaded_kernel.h"

namespace tilewright {

// An argument of a C function. The emulated program has its own memory, so each says what must be copied.
struct Passed {
    enum Kind : uint64_t { number, read, written, scratch, context } kind = number;  // As driver.c has them.
    uint64_t value = 0;  // A number, or a count of bytes.
    const void *data = nullptr;
};

class Emulator {
public:
    // `command` runs the program that follows it.
    Emulator(std::vector<std::string> command, const Target &target, const GenerationOptions &options);

    // Calls a function that returns a status or a size, with the shape before the arguments if there is one.
    // Of the context, only the number of threads is passed.
    uint64_t call(const std::filesystem::path &library, const std::string &function, const Shape &shape,
                  std::vector<Passed> arguments, const tw_context *context = nullptr) const;

    // As `load_kernel`. The functions must not outlive this.
    KernelFunctions load(const std::filesystem::path &library, const std::string &name,
                         const Problem &problem) const;

private:
    std::vector<std::string> command_;
    TemporaryFolder folder_;
    // An emulator takes far longer to start than a call does, so it is kept for the library's next one.
    mutable std::filesystem::path running_library_;
    mutable std::unique_ptr<Conversation> running_;
};

// As `NetworkFunctions`. It must not outlive the emulator.
class EmulatedNetwork {
public:
    EmulatedNetwork(const Emulator &emulator, std::filesystem::path library, std::string name, Shape shape);

    size_t packed_bytes() const;
    void pack(std::string_view weights_file, void *packed, const tw_context *context) const;
    size_t workspace_bytes(const tw_context *context) const;
    [[nodiscard]] bool call(std::vector<Passed> arguments, const tw_context *context) const;

private:
    const Emulator *emulator_;
    std::filesystem::path library_;
    std::string name_;
    Shape shape_;
};

}  // namespace tilewright
