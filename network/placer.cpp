#include "network/placer.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace tilewright::network {
namespace {

constexpr int most_retries = 64;
constexpr int64_t most_retried_buffers = 64'000;

// A buffer that has passed this many gaps, all too small, goes on top. Otherwise a network that keeps
// thousands of tensors alive would try them all for each.
constexpr int most_gaps = 128;

// Ranges of addresses. Those that touch are merged.
class Ranges {
public:
    void add(int64_t start, int64_t end) {
        auto next = starts_.lower_bound(start);
        for (; next != starts_.end() && next->second <= end; next = starts_.erase(next)) {
            start = std::min(start, next->second);
            end = std::max(end, next->first);
        }
        starts_.emplace_hint(next, end, start);
    }

    // The end of the first range that these bytes would overlap, or else `offset` itself.
    int64_t past_overlap(int64_t offset, int64_t bytes) const {
        const auto next = starts_.upper_bound(offset);
        return next != starts_.end() && next->second < offset + bytes ? next->first : offset;
    }

    int64_t top() const { return starts_.empty() ? 0 : starts_.rbegin()->first; }

private:
    std::map<int64_t, int64_t> starts_;  // By their ends.
};

// The memory that is taken, in two segment trees over the calls. A buffer meets those that are in use at its
// first call, and those that start during its life. Each tree gives one of these kinds as a few `Ranges`.
class Occupancy {
public:
    explicit Occupancy(int calls) : steps_(calls), in_use_(2 * steps_), starting_(2 * steps_) {}

    // Puts the buffer into the lowest gap that the earlier ones leave it, and returns its offset.
    int64_t take(const Lifetime &buffer) {
        std::vector<const Ranges *> taken;
        for_nodes_above(buffer.first, [&](size_t node) { taken.push_back(&in_use_[node]); });
        for_nodes_covering(buffer, [&](size_t node) { taken.push_back(&starting_[node]); });
        std::erase_if(taken, [](const Ranges *ranges) { return ranges->top() == 0; });

        const int64_t offset = lowest_gap(taken, buffer.bytes);
        for_nodes_above(buffer.first,
                        [&](size_t node) { starting_[node].add(offset, offset + buffer.bytes); });
        for_nodes_covering(buffer, [&](size_t node) { in_use_[node].add(offset, offset + buffer.bytes); });
        return offset;
    }

private:
    static int64_t lowest_gap(const std::vector<const Ranges *> &taken, int64_t bytes) {
        int64_t offset = 0;
        for (int gap = 0; gap < most_gaps; ++gap) {
            const int64_t before = offset;
            for (const Ranges *ranges : taken) {
                offset = ranges->past_overlap(offset, bytes);
            }
            if (offset == before) {
                return offset;
            }
        }
        return std::ranges::max(taken, {}, &Ranges::top)->top();
    }

    // Node n has the children 2n and 2n + 1, and the leaves start at `steps_`.
    template <typename Visit>
    void for_nodes_above(int call, const Visit &visit) const {
        for (size_t node = steps_ + call; node > 0; node /= 2) {
            visit(node);
        }
    }

    template <typename Visit>
    void for_nodes_covering(const Lifetime &buffer, const Visit &visit) const {
        for (size_t begin = steps_ + buffer.first, end = steps_ + buffer.last + 1; begin < end;
             begin /= 2, end /= 2) {
            if (begin % 2 == 1) {
                visit(begin++);
            }
            if (end % 2 == 1) {
                visit(--end);
            }
        }
    }

    size_t steps_;
    std::vector<Ranges> in_use_, starting_;
};

int step_count(std::span<const Lifetime> buffers) {
    return buffers.empty() ? 1 : std::ranges::max(buffers, {}, &Lifetime::last).last + 1;
}

std::vector<int64_t> first_fit(std::span<const Lifetime> buffers, const std::vector<size_t> &order) {
    std::vector<int64_t> offsets(buffers.size());
    Occupancy occupancy(step_count(buffers));
    for (const size_t index : order) {
        offsets[index] = buffers[index].bytes > 0 ? occupancy.take(buffers[index]) : 0;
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
    for (int retry = 0; least > peak && retry <= most_retries && retry * count <= most_retried_buffers;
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

std::vector<int64_t> live_bytes(std::span<const Lifetime> buffers, size_t calls) {
    std::vector<int64_t> bytes(calls + 1);
    for (const Lifetime &buffer : buffers) {
        bytes[std::min<size_t>(buffer.first, calls)] += buffer.bytes;
        bytes[std::min<size_t>(buffer.last + 1, calls)] -= buffer.bytes;
    }
    bytes.pop_back();
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
}

int64_t peak_live_bytes(std::span<const Lifetime> buffers) {
    return std::ranges::max(live_bytes(buffers, step_count(buffers)));
}

}  // namespace tilewright::network
