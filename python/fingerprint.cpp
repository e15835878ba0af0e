#include "python/fingerprint.h"

#include <algorithm>
#include <vector>

// On x86-64, this header makes XXH3 use the widest vectors that the CPU has.
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include "python/openmp.h"

namespace tilewright {

uint64_t fingerprint(std::span<const std::byte> bytes, const tw_context &context) {
    // A chunk takes several microseconds to read, which repays handing it to another thread.
    constexpr size_t chunk_bytes = 128 << 10;
    if (bytes.size() <= chunk_bytes) {
        return XXH3_64bits(bytes.data(), bytes.size());
    }

    std::vector<uint64_t> hashes((bytes.size() + chunk_bytes - 1) / chunk_bytes);
    for_each_index(hashes.size(), context, [&](size_t chunk) {
        const std::span<const std::byte> rest = bytes.subspan(chunk * chunk_bytes);
        hashes[chunk] = XXH3_64bits(rest.data(), std::min(rest.size(), chunk_bytes));
    });
    return XXH3_64bits(hashes.data(), hashes.size() * sizeof(uint64_t));
}

}  // namespace tilewright
