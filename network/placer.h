// Places buffers in one piece of memory, so that no two which are in use at once overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tilewright::network {

struct Lifetime {
    int64_t bytes = 0;
    int first = 0, last = 0;  // The calls that use it first and last.

    bool meets(const Lifetime &other) const { return first <= other.last && other.first <= last; }
};

// Each buffer's offset, which is a sum of others' sizes.
std::vector<int64_t> place(std::span<const Lifetime> buffers);

// The bytes that are in use at each of so many calls.
std::vector<int64_t> live_bytes(std::span<const Lifetime> buffers, size_t calls);

// The most bytes that are in use at one call, which no placement can go below.
int64_t peak_live_bytes(std::span<const Lifetime> buffers);

}  // namespace tilewright::network
