// Tells whether memory has changed, at the speed of reading it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/types.h"

namespace tilewright {

// Equal bytes give equal fingerprints on any number of threads, and others differ but for a chance in 2^64.
uint64_t fingerprint(std::span<const std::byte> bytes, const tw_context &context);

}  // namespace tilewright
