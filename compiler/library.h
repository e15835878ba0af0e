// Turns kernels into a header and a library.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "compiler/emit/web_interface.h"
#include "compiler/generation.h"
#include "support/files.h"

namespace tilewright {

struct LibraryOptions {
    std::string name;
    std::filesystem::path folder;
    bool shared = false;
    bool with_object = false;      // It also writes NAME.o, which is the library's whole content.
    bool as_project = false;       // It writes a CMake project in place of the library.
    GenerationOptions generation;  // Each kernel's statement and assembly become KERNEL.stmt and KERNEL.s.
};

struct Library {
    std::vector<std::filesystem::path> files;  // Those that a user needs to know of.
    std::vector<GeneratedKernel> kernels;
};

// Functions that call a library's kernels, and that its users see in their place.
struct Facade {
    std::string header;
    std::vector<std::string> functions;
    std::function<std::string(std::span<const GeneratedKernel>)> source;  // It follows the kernels' own C.
    Bundle files;                                                         // They go beside the library.
    WebInterface web;
};

// Writes every file, or none.
Library build_library(std::span<const Kernel> kernels, const LibraryOptions &options,
                      const Facade *facade = nullptr);

// Holds the same code as `build_library` writes, in a shared library or wasm module that is deleted with this
// object. It lacks the kernels that could not be generated. With a facade it needs them all, and exports them
// too.
class TemporaryLibrary {
public:
    TemporaryLibrary(std::span<const Kernel> kernels, const GenerationOptions &options,
                     const Facade *facade = nullptr);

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
