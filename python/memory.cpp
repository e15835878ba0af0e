#include "python/memory.h"

#include <sys/mman.h>

#include <memory>

extern "C" {
#include "runtime/scratch.h"
}

namespace tilewright {
namespace {

tw_scratch *own_scratch() {
    thread_local const std::unique_ptr<tw_scratch, decltype(&tw_scratch_return)> scratch(tw_scratch_borrow(0),
                                                                                         tw_scratch_return);
    return scratch.get();
}

}  // namespace

// A kernel releases a block on the thread that allocated it.
void share_scratch(tw_context &context) {
    context.allocate = [](void *, size_t bytes, size_t) { return tw_scratch_allocate(own_scratch(), bytes); };
    context.release = [](void *, void *memory) { tw_scratch_release(own_scratch(), memory); };
}

void ask_for_huge_pages(void *memory, size_t bytes) {
    constexpr size_t page_bytes = 2 << 20;
    if (std::align(page_bytes, page_bytes, memory, bytes) != nullptr) {
        madvise(memory, bytes / page_bytes * page_bytes, MADV_HUGEPAGE);
    }
}

}  // namespace tilewright
