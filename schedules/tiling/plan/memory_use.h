#pragma once

#include <cstdint>
#include <string>

namespace tilewright {

// What a plan keeps in one level of memory.
struct MemoryUse {
    std::string level;
    std::string holds;
    int64_t bytes = 0;
    int64_t capacity_bytes = 0;
};

}  // namespace tilewright
