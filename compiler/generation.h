// Turns kernels into object files. Each comes from the cache, or is generated in a process of its own.
#pragma once

#include <functional>
#include <span>

#include "compiler/cache/bundle.h"
#include "compiler/emit/kernel.h"
#include "support/processes.h"

namespace tilewright {

// It is called as the work gets done, and for the last time with `done` equal to `total`.
using Progress = std::function<void(size_t done, size_t total, std::string_view what)>;

struct GenerationOptions {
    bool with_stmt = false;
    bool with_assembly = false;
    int jobs = 1;
    double limit_seconds = 0;  // The time limit for each kernel. Zero means no limit.
    Cache cache;
    std::string c_compiler;  // The value of --cc, which compiles the runtime and links.
    Target target;           // Each kernel names its own, but a network may have none.
    Progress progress;
};

struct GeneratedKernel {
    Outcome outcome;  // If the files were cached, its seconds are those that they first took.
    bool was_cached = false;
    Bundle files;

    int64_t code_bytes() const;
};

// A kernel that fails to generate does not stop the others.
std::vector<GeneratedKernel> generate_kernels(std::span<const Kernel> kernels,
                                              const GenerationOptions &options);

}  // namespace tilewright
