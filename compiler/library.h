// Kernels to a header and a library.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernel.h"

namespace tilewright {

struct LibraryOptions {
    std::string name;
    std::filesystem::path folder;
    bool shared = false;

    bool emit_object = false;  // NAME.o, the library's whole content.
    bool emit_stmt = false;    // KERNEL.stmt and KERNEL.s, for each kernel.
    bool emit_assembly = false;

    // If set, lowered kernels are kept here, and the next build of this library lowers only those that
    // changed.
    std::filesystem::path incremental_folder;

    int jobs = 1;
    std::function<void(size_t done, size_t total, const Kernel &)> progress;
};

struct Library {
    std::filesystem::path header;
    std::filesystem::path binary;
    std::vector<double> lowering_seconds;  // For each kernel; zero if it was reused.
};

// Writes every file, or none.
Library build_library(std::span<const Kernel> kernels, const LibraryOptions &options);

}  // namespace tilewright
