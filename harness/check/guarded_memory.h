#pragma once

#include <cstddef>
#include <span>

namespace tilewright {

// Which end of the memory touches an inaccessible page. Sizes are rarely whole pages, so it takes a run with
// each.
enum class Guard { before, after };

enum class Sharing { none, with_children };

// Starts with every bit set, which is a NaN in each of our types.
class GuardedMemory {
public:
    GuardedMemory(size_t bytes, Guard guard, Sharing sharing = Sharing::none);
    GuardedMemory(const GuardedMemory &) = delete;
    GuardedMemory &operator=(const GuardedMemory &) = delete;
    ~GuardedMemory();

    std::span<std::byte> bytes() const { return bytes_; }
    void *data() const { return bytes_.empty() ? nullptr : bytes_.data(); }

    void make_read_only() const;

private:
    std::span<std::byte> pages_;  // Between the two guard pages.
    std::span<std::byte> bytes_;
};

}  // namespace tilewright
