#pragma once

#include <algorithm>
#include <vector>

#include "compiler/toolchain/target.h"
#include "support/embedded.h"

namespace tilewright {

// The sources of runtime/, and HalideRuntime.h.
std::span<const EmbeddedFile> runtime_files();

inline std::string_view runtime_file(std::string_view path) {
    return std::ranges::find(runtime_files(), path, &EmbeddedFile::path)->text;
}

// The C files that a library for this system is made of.
inline std::vector<std::string> runtime_sources(System system) {
    std::vector<std::string> sources;
    for (const EmbeddedFile &file : runtime_files()) {
        if (file.path.ends_with(".c") && (!file.path.starts_with("runtime/os_") ||
                                          std::ranges::count(facts_of(system).os_files, file.path) > 0)) {
            sources.emplace_back(file.path);
        }
    }
    return sources;
}

}  // namespace tilewright
