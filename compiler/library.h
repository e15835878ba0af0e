// Turns kernels into a header and a library.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "compiler/generation.h"
#include "support/files.h"

namespace tilewright {

struct LibraryOptions {
    std::string name;
    std::filesystem::path folder;
    bool shared = false;
    bool with_object = false;      // It also writes NAME.o, which is the library's whole content.
    GenerationOptions generation;  // Each kernel's statement and assembly become KERNEL.stmt and KERNEL.s.
};

struct Library {
    std::filesystem::path header;
    std::filesystem::path binary;
    std::vector<GeneratedKernel> kernels;
};

// Writes every file, or none.
Library build_library(std::span<const Kernel> kernels, const LibraryOptions &options);

// Holds the same code as `build_library` writes, in a shared library that is deleted with this object. It
// lacks the kernels that could not be generated.
class TemporaryLibrary {
public:
    TemporaryLibrary(std::span<const Kernel> kernels, const GenerationOptions &options);

    const GeneratedKernel &generated(size_t kernel) const { return lowered_[kernel]; }
    const std::filesystem::path &path() const { return path_; }

private:
    InterruptScope interrupt_scope_;
    TemporaryFolder folder_;
    std::vector<GeneratedKernel> lowered_;
    std::filesystem::path path_;
};

// Throws if the kernel could not be generated.
void require_generated(const Kernel &kernel, const GeneratedKernel &generated);

}  // namespace tilewright
