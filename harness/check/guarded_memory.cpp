#include "harness/check/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fmt/format.h>

namespace tilewright {
namespace {

size_t page_bytes() {
    return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

GuardedMemory::GuardedMemory(size_t bytes, Guard guard, Sharing sharing) {
    const size_t page = page_bytes();
    const size_t usable = (bytes + page - 1) / page * page;
    void *mapping =
        mmap(nullptr, usable + 2 * page, PROT_READ | PROT_WRITE,
             (sharing == Sharing::with_children ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        throw std::system_error(errno, std::generic_category(),
                                fmt::format("cannot allocate {} bytes", bytes));
    }
    pages_ = {static_cast<std::byte *>(mapping) + page, usable};
    bytes_ = guard == Guard::before ? pages_.first(bytes) : pages_.last(bytes);
    mprotect(mapping, page, PROT_NONE);
    mprotect(pages_.data() + usable, page, PROT_NONE);
    std::ranges::fill(pages_, std::byte{0xff});
}

GuardedMemory::~GuardedMemory() {
    munmap(pages_.data() - page_bytes(), pages_.size() + 2 * page_bytes());
}

void GuardedMemory::make_read_only() const {
    mprotect(pages_.data(), pages_.size(), PROT_READ);
}

}  // namespace tilewright
