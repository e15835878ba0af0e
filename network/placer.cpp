#include "network/placer.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace tilewright::network {
namespace {

constexpr int most_retries = 64;
constexpr int64_t most_comparisons = 50'000'000;

// Puts each buffer, in this order, into the lowest gap that the earlier ones leave it.
std::vector<int64_t> first_fit(std::span<const Lifetime> buffers, const std::vector<size_t> &order) {
    std::vector<int64_t> offsets(buffers.size());
    std::multimap<int64_t, size_t> placed;
    for (const size_t index : order) {
        int64_t offset = 0;
        for (const auto &[start, other] : placed) {
            if (start >= offset + buffers[index].bytes) {
                break;
            }
            if (buffers[other].meets(buffers[index])) {
                offset = std::max(offset, start + buffers[other].bytes);
            }
        }
        offsets[index] = offset;
        placed.emplace(offset, index);
    }
    return offsets;
}

}  // namespace

// The largest go first. If that leaves holes, the buffer that ends highest goes first instead, and so on.
std::vector<int64_t> place(std::span<const Lifetime> buffers) {
    std::vector<size_t> order(buffers.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t index) { return std::pair(-buffers[index].bytes, index); });

    const int64_t count = std::ssize(buffers);
    const int64_t peak = peak_live_bytes(buffers);
    std::vector<int64_t> best;
    int64_t least = count == 0 ? 0 : INT64_MAX;
    for (int retry = 0; least > peak && retry <= most_retries && retry * count * count <= most_comparisons;
         ++retry) {
        const std::vector<int64_t> offsets = first_fit(buffers, order);
        const auto end_of = [&](size_t index) { return offsets[index] + buffers[index].bytes; };
        const auto highest = std::ranges::max_element(order, {}, end_of);
        if (end_of(*highest) < least) {
            least = end_of(*highest);
            best = offsets;
        }
        std::rotate(order.begin(), highest, highest + 1);
    }
    return best;
}

std::vector<int64_t> live_bytes(std::span<const Lifetime> buffers, size_t steps) {
    std::vector<int64_t> bytes(steps + 1);
    for (const Lifetime &buffer : buffers) {
        bytes[std::min<size_t>(buffer.first, steps)] += buffer.bytes;
        bytes[std::min<size_t>(buffer.last + 1, steps)] -= buffer.bytes;
    }
    bytes.pop_back();
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
}

int64_t peak_live_bytes(std::span<const Lifetime> buffers) {
    const int last = buffers.empty() ? 0 : std::ranges::max(buffers, {}, &Lifetime::last).last;
    return std::ranges::max(live_bytes(buffers, last + 1));
}

}  // namespace tilewright::network
