// Libraries are built with other compilers, linkers and C libraries than ours, and on stricter hosts.
#include <fmt/format.h>

#include "tests/tool.h"

namespace tilewright {
namespace {

constexpr const char *threaded = "conv input=2x4x256 weight=4x4x1 math=strict";

// It fails unless the result is right and the pool has started a thread.
constexpr const char *caller = R"(
#include <stdlib.h>
#include <sys/stat.h>
#include "k.h"
static float input[k_INPUT_ELEMENTS], weight[k_WEIGHT_ELEMENTS], output[k_OUTPUT_ELEMENTS];
int main(void) {
    struct stat threads;
    void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, k_packed_size());
    setenv("TILEWRIGHT_NUM_THREADS", "2", 1);
    for (int i = 0; i < k_INPUT_ELEMENTS; ++i) input[i] = 2;
    for (int i = 0; i < k_WEIGHT_ELEMENTS; ++i) weight[i] = 3;
    if (k_pack(weight, NULL, packed, NULL) != TW_OK || k(input, packed, output, NULL) != TW_OK) return 1;
    for (int i = 0; i < k_OUTPUT_ELEMENTS; ++i) if (output[i] != 24) return 2;
    return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 4 ? 0 : 3;
})";

// Every file that includes this calls its own copy of a function in a COMDAT group.
constexpr const char *grouped_function = R"(
__asm__(".pushsection .text.grouped,\"axG\",@progbits,grouped,comdat\n.weak grouped\ngrouped: ret\n.popsection");
void grouped(void);
__attribute__((constructor)) static void call_grouped(void) { grouped(); })";

class Toolchains : public Tool {
protected:
    // The tests share a cache, so that the kernel is generated once.
    Outcome build(Arguments flags, const std::string &variable = "LANG=C") const {
        flags.insert(flags.begin(), {"build", threaded, "--name=k", "--cores=2", "--emit=obj", "--cache",
                                     built_path("toolchain cache")});
        return tool(flags, variable);
    }

    void expect_to_run(Arguments compiler) const {
        write_file(path("main.c"), caller);
        compiler.insert(compiler.end(), {"main.c", "libk.a", "-lpthread", "-lm"});
        const Outcome compiled = run(compiler);
        ASSERT_TRUE(compiled.succeeded()) << compiled.text;
        EXPECT_EQ(run({"./a.out"}).exit_status, 0);
        EXPECT_EQ(run({"nm", "-gj", "--defined-only", "libk.a"}).text,
                  "k\nk_pack\nk_packed_size\nk_status_text\n");
    }

    std::string compilers() const { return run({"readelf", "-p", ".comment", "k.o"}).text; }

    // GCC's -B makes `linker` its `ld`. The runtime is marked for IBT, which must not spread to the kernels.
    void expect_to_link_with(const std::string &linker) const {
        write_file(path("grouped.h"), grouped_function);
        fs::create_symlink(find_program(linker), path("ld"));
        const Outcome built = build({"--cc", fmt::format("gcc -fcf-protection -B'{}' -include '{}'",
                                                         path("").string(), path("grouped.h").string())});
        ASSERT_TRUE(built.succeeded()) << built.text;
        expect_to_run({"gcc", "-B.", "-include", "grouped.h"});
    }

    std::string marks_of_a_protected_program() const {
        write_file(path("main.c"), caller);
        EXPECT_TRUE(run({"gcc", "-fcf-protection", "-r", "main.c", "k.o", "-o", "all.o"}).succeeded());
        return run({"readelf", "-n", "all.o"}).text;
    }
};

TEST_F(Toolchains, ClangCompilesTheRuntime) {
    SKIP_WITHOUT("clang");
    ASSERT_TRUE(build({}, "CC=clang").succeeded());
    EXPECT_TRUE(contains(compilers(), "clang"));
    expect_to_run({"clang"});
}

// A network with a run-time size has every kind of C that we write. This compiler comes with an old glibc
// too.
TEST_F(Toolchains, Gcc9CompilesTheRuntimeAndTheGeneratedC) {
    const std::string gcc = built_path("../gcc-9/bin/x86_64-conda-linux-gnu-gcc");
    if (!fs::exists(gcc)) {
        GTEST_SKIP() << "needs the GCC 9 that `dev.py test` installs";
    }
    write_file(path("a.network"),
               "tilewright network 1\nn = size typical=8\nx = input shape=1x2x{n}\nw = input shape=2x2x1\n"
               "y = conv(x, w)\noutput y\n");
    EXPECT_TRUE(contains(succeed({"check", "--model=a.network", "--cc", gcc}), " 0 failed"));
    const Outcome built = build({"--cc", gcc});
    ASSERT_TRUE(built.succeeded()) << built.text;
    EXPECT_TRUE(contains(compilers(), ") 9."));
    expect_to_run({gcc, "-std=gnu11"});
}

TEST_F(Toolchains, TheFlagBeatsTheVariableAndTakesAWrapper) {
    write_file(path("a wrapper"), "#!/bin/sh\nprintf '[%s]' \"$@\" >> \"$0.log\"\nexec \"$@\"\n");
    fs::permissions(path("a wrapper"), fs::perms::owner_all);
    const Outcome built = build({"--cc", "'./a wrapper' gcc '-DTEXT=$(a; b)'", "--no-cache"}, "CC=absent");
    ASSERT_TRUE(built.succeeded()) << built.text;
    EXPECT_TRUE(contains(read_file(path("a wrapper.log")), "[gcc][-DTEXT=$(a; b)][-w][-c]"));
}

TEST_F(Toolchains, ALonePathNeedsNoQuotes) {
    fs::create_directory(path("an sdk"));
    fs::create_symlink(find_program("gcc"), path("an sdk/gcc"));
    EXPECT_TRUE(build({"--cc", "an sdk/gcc"}).succeeded());
}

TEST_F(Toolchains, AVariableForAnotherTargetIsPassedOver) {
    SKIP_WITHOUT("aarch64-linux-gnu-gcc");
    ASSERT_TRUE(build({}, "CC=aarch64-linux-gnu-gcc").succeeded());
    expect_to_run({"cc"});
}

TEST_F(Toolchains, ABadCommandIsNamed) {
    EXPECT_TRUE(contains(build({}, "CC=absent -O2").text, "that CC names, and found no absent"));
    EXPECT_TRUE(contains(build({"--cc", "gcc -mabsent"}).text, "-mabsent"));
    expect_refusal({"build", tiny, "--name=k", "--cc", "gcc 'open"}, "--cc: a quote is left open");
    expect_refusal({"build", tiny, "--name=k", "--cc", " "}, "--cc: names no program");
}

TEST_F(Toolchains, BfdLinksAndKeepsTheShadowStackMark) {
    expect_to_link_with("ld.bfd");
    EXPECT_TRUE(contains(marks_of_a_protected_program(), "x86 feature: SHSTK"));
}

TEST_F(Toolchains, LldLinksAndKeepsTheShadowStackMark) {
    SKIP_WITHOUT("ld.lld");
    expect_to_link_with("ld.lld");
    EXPECT_TRUE(contains(marks_of_a_protected_program(), "x86 feature: SHSTK"));
}

TEST_F(Toolchains, GoldLinksAndMarksNothing) {
    SKIP_WITHOUT("ld.gold");
    expect_to_link_with("ld.gold");
    EXPECT_FALSE(contains(marks_of_a_protected_program(), "x86 feature"));
}

TEST_F(Toolchains, AStaticProgramRunsOnMusl) {
    SKIP_WITHOUT("musl-gcc");
    ASSERT_TRUE(build({"--cc", "musl-gcc"}).succeeded());
    expect_to_run({"musl-gcc", "-static"});
}

// Each of these rounds a sum in f64 to f16, for which x86 has no instruction.
TEST_F(Toolchains, KernelsCallNothingOfTheCompilersOwnLibrary) {
    write_file(path("list.txt"),
               "product: reduce input=2x9x20 axes=0,2 kind=product dtype=f16\n"
               "weights: conv_grad_weight input=1x2x40 weight=3x2x3 bias=true dtype=f16\n"
               "border: pad_grad input=1x2x3x3 padding=40 mode=replicate dtype=f16\n");
    write_file(path("main.c"), "int main(void) { return 0; }\n");
    for (const std::string schedule : {"cpu", "naive"}) {
        succeed({"build", "--list=list.txt", "--name=k", "--emit=obj", "--schedule", schedule});
        const Outcome linked = run({"cc", "main.c", "k.o", "-nodefaultlibs", "-lpthread", "-lm", "-lc"});
        EXPECT_TRUE(linked.succeeded()) << linked.text;
    }
}

TEST_F(Toolchains, ANoexecTemporaryFolderIsExplained) {
    fs::create_directory(path("noexec"));
    const auto with_noexec = [&](Arguments command) {
        command.insert(command.begin(),
                       {"unshare", "--map-root-user", "--mount", "sh", "-c",
                        R"(mount -t tmpfs -o noexec none noexec && TMPDIR=$PWD/noexec exec "$@")", "sh"});
        return run(command);
    };
    if (!with_noexec({"true"}).succeeded()) {
        GTEST_SKIP() << "needs to mount a folder in a namespace of its own";
    }
    const Outcome checked = with_noexec({TILEWRIGHT_TOOL, "check", threaded, "--no-cache"});
    EXPECT_EQ(checked.exit_status, 1);
    EXPECT_TRUE(contains(checked.text, "/noexec, which is mounted noexec; set TMPDIR"));
}

}  // namespace
}  // namespace tilewright
