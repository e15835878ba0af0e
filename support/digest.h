#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace tilewright {

// The 64-bit FNV-1a hash, in hexadecimal. It detects accidental changes, but not forgeries. Baselines store
// it, so it must not change.
inline std::string digest_of(std::string_view bytes) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    }
    return fmt::format("{:016x}", hash);
}

}  // namespace tilewright
