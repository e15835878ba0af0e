#include "python/openmp.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

namespace tilewright {
namespace {

// GCC's entry point for a parallel region, which LLVM's and Intel's runtimes have too.
using Parallel = void(void (*body)(void *), void *data, unsigned threads, unsigned flags);
Parallel *parallel = nullptr;

// GCC's runtime ends the threads that a team leaves out, and starts new ones for the next team that is
// larger. So we ask for the default team, as PyTorch does, and its threads take the tasks in turn.
constexpr unsigned default_team = 0;

void parallel_for(void * /*user*/, int count, void (*task)(void *closure, int index), void *closure) {
    std::atomic<int> next = 0;
    auto work = [&] {
        for (int index = next++; index < count; index = next++) {
            task(closure, index);
        }
    };
    if (count == 1) {
        work();
    } else {
        parallel([](void *data) { (*static_cast<decltype(work) *>(data))(); }, &work, default_team, 0);
    }
}

}  // namespace

bool adopt_openmp_of(const std::string &library) {
    void *handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    parallel = handle != nullptr ? reinterpret_cast<Parallel *>(dlsym(handle, "GOMP_parallel")) : nullptr;
    return parallel != nullptr;
}

void run_on_openmp(tw_context &context) {
    if (parallel != nullptr) {
        context.parallel_for = parallel_for;
    }
}

void for_each_index(size_t count, const tw_context &context, const std::function<void(size_t)> &body) {
    const size_t tasks = std::min<size_t>(context.threads, count);
    const auto run = [&](size_t begin, size_t end) {
        for (size_t index = begin; index < end; ++index) {
            body(index);
        }
    };
    if (tasks <= 1 || context.parallel_for == nullptr) {
        run(0, count);
        return;
    }
    auto share = [&](size_t task) { run(count * task / tasks, count * (task + 1) / tasks); };
    context.parallel_for(
        context.user, static_cast<int>(tasks),
        [](void *closure, int task) { (*static_cast<decltype(share) *>(closure))(task); }, &share);
}

}  // namespace tilewright
