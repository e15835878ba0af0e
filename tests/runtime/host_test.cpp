// How the runtime fits into the process and the machine that it finds itself in.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>

#include <gtest/gtest.h>

#include "runtime/cpus.h"
#include "runtime/os_linux.h"
#include "support/files.h"

extern "C" {
#include "runtime/pool.h"
}

namespace tilewright {
namespace {

// The names are those below /sys/fs/cgroup.
int quota_with(std::string_view groups, const std::map<std::string, std::string> &files) {
    const TemporaryFolder root;
    write_embedded(std::array{EmbeddedFile{"proc/self/cgroup", groups}}, root.path());
    for (const auto &[name, text] : files) {
        write_embedded(std::array{EmbeddedFile{name, text}}, root.path() / "sys/fs/cgroup");
    }
    return tw_quota_cpus(root.path().c_str());
}

TEST(Quota, IsTheLeastOfAGroupAndItsAncestors) {
    const auto nested = [](const char *slice, const char *service) {
        return quota_with("0::/a.slice/b:c.service\n", {{"a.slice/cpu.max", slice},
                                                        {"a.slice/b:c.service/cpu.max", service},
                                                        {"a.slice/other/cpu.max", "100000 100000\n"}});
    };
    EXPECT_EQ(nested("max 100000\n", "200000 100000\n"), 2);
    EXPECT_EQ(nested("250000 100000\n", "800000 100000\n"), 3);
    EXPECT_EQ(nested("max 100000\n", "max 100000\n"), TW_MOST_THREADS);
    EXPECT_EQ(nested("", "5 0"), TW_MOST_THREADS);
}

TEST(Quota, IsFoundInVersion1) {
    const std::map<std::string, std::string> files = {{"cpu/cpu.cfs_quota_us", "-1\n"},
                                                      {"cpu/cpu.cfs_period_us", "100000\n"},
                                                      {"cpu/job/cpu.cfs_quota_us", "100000\n"},
                                                      {"cpu/job/cpu.cfs_period_us", "50000\n"}};
    EXPECT_EQ(quota_with("4:memory:/\n3:cpuacct,cpu:/job\n0::/\n", files), 2);
    EXPECT_EQ(quota_with("4:cpuset:/job\n3:cpu:/\n", files), TW_MOST_THREADS);
}

TEST(Quota, IsFoundWhereAContainerSeesItsGroupAsTheRoot) {
    EXPECT_EQ(quota_with("3:cpu,cpuacct:/docker/1f\n",
                         {{"cpu/cpu.cfs_quota_us", "400000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
              4);
    EXPECT_EQ(quota_with("", {{"cpu.max", "50000 100000\n"}}), 1);
}

// Only the helper touches the page, and the caller waits for it.
int page_in_from_a_helper() {
    static char *const page = static_cast<char *>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
    static std::atomic<int> verdict = -1;
    std::signal(SIGSEGV, [](int /*signal*/) { mprotect(page, 1, PROT_READ); });
    setenv("TILEWRIGHT_NUM_THREADS", "2", 1);
    alarm(60);
    const auto work = [](void * /*closure*/, int thread) {
        if (thread != 0) {
            sigset_t blocked;
            pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
            const bool is_right = sigismember(&blocked, SIGINT) == 1 && sigismember(&blocked, SIGBUS) == 0;
            verdict = *static_cast<volatile char *>(page) + (is_right ? 0 : 1);
        }
        while (verdict < 0) {
            sched_yield();
        }
    };
    tw_pool_run(2, work, nullptr);
    return verdict;
}

TEST(Pool, LeavesAFaultToTheProgramsHandler) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");  // The pool's size is fixed by its first use.
    EXPECT_EXIT(_exit(page_in_from_a_helper()), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tilewright
