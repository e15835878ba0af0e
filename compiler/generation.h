// Kernels to objects: from the cache, or each in a process of its own.
#pragma once

#include <functional>
#include <span>

#include "compiler/cache/cache.h"
#include "compiler/emit/kernel.h"
#include "support/processes.h"

namespace tilewright {

// Called as work gets done, and last with `done` equal to `total`.
using Progress = std::function<void(size_t done, size_t total, std::string_view what)>;

struct GenerationOptions {
    bool with_stmt = false;
    bool with_assembly = false;
    int jobs = 1;
    double limit_seconds = 0;  // For each kernel; zero is no limit.
    Cache cache;
    std::string c_compiler;  // For linking; if empty, the usual one for the target.
    Progress progress;
};

struct GeneratedKernel {
    Outcome outcome;  // Its seconds are those of the first time, if the files were cached.
    bool was_cached = false;
    Bundle files;

    int64_t code_bytes() const;
};

// One that fails does not stop the others.
std::vector<GeneratedKernel> generate_kernels(std::span<const Kernel> kernels,
                                              const GenerationOptions &options);

}  // namespace tilewright
