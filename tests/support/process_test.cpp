// Generated libraries inside other people's programs.
#include <dlfcn.h>

#include <thread>

#include "harness/check/check.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

constexpr const char *staged = "conv input=1x8x40x40 weight=16x8x3x3 padding=1";

TEST_F(Tool, SharesNoHandlersWithHalideOrWithAnotherLibrary) {
    const std::string program = R"(#include <stdlib.h>
#include "libother.h"
#include "one.h"
#include "two.h"
static int uses;
static void *counted_malloc(void *user, size_t bytes) { ++uses; return aligned_alloc(128, bytes + 256 - bytes % 128); }
static void counted_free(void *user, void *memory) { free(memory); }
static int counted_loop(void *user, halide_task_t task, int min, int size, uint8_t *closure) {
    uses += 10;
    return halide_default_do_par_for(user, task, min, size, closure);
}
static float in[one_INPUT_ELEMENTS], weight[one_WEIGHT_ELEMENTS], out[one_OUTPUT_ELEMENTS];
int main(void) {
    halide_set_custom_malloc(counted_malloc);
    halide_set_custom_free(counted_free);
    halide_set_custom_do_par_for(counted_loop);
    void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, one_packed_size() + two_packed_size());
    if (one_pack(weight, NULL, packed, NULL) || one(in, packed, out, NULL)) return 1;
    if (two_pack(weight, NULL, packed, NULL) || two(in, packed, out, NULL) || uses != 0) return 2;
    int sums[4];
    halide_dimension_t axis = {0, 4, 1};
    halide_buffer_t buffer = {.host = (uint8_t *)sums, .type = {halide_type_int, 32, 1}, .dimensions = 1, .dim = &axis};
    return other(&buffer) || sums[3] != 25 || uses != 11 ? 3 : 0;
}
)";
    for (const char *kind : {"--quiet", "--shared"}) {
        succeed({"build", staged, "--name", "one", kind});
        succeed({"build", staged, "math=strict", "--name", "two", kind});
        const Outcome outcome = run_c(program, {"-I" + built_path("").string(), "-rdynamic", "-lone", "-ltwo",
                                                built_path("libother.a")});
        EXPECT_EQ(outcome.exit_status, 0) << kind << outcome.text;
    }
}

TEST_F(Tool, ALibraryIsLoadedUsedAndUnloadedAHundredTimes) {
    succeed({"build", staged, "--name", "k", "--shared"});
    const Problem problem = parse_problem(staged);
    const auto tensors =
        std::make_shared<GuardedTensors>(problem, random_operands(problem, Fill::unit_normal, 1));
    const auto result = [&] {
        return KernelCall(tensors, load_kernel(path("libk.so"), "k", problem)).fresh_result().values;
    };
    const auto threads = [] { return std::distance(fs::directory_iterator("/proc/self/task"), {}); };
    const auto before = threads();
    const std::vector<float> first = result();
    for (int i = 0; i < 100; ++i) {
        ASSERT_EQ(result(), first);
        ASSERT_EQ(dlopen(path("libk.so").c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
    }
    // A joined thread may be listed for a moment longer.
    EXPECT_LE(threads(), before + std::thread::hardware_concurrency());
}

TEST_F(Tool, AKernelAddsLittleToAProgram) {
    const auto program_bytes = [&](const std::string &body, const Arguments &linking) {
        EXPECT_TRUE(run_c("#include \"k.h\"\nint main(void) { return " + body + "; }", linking).succeeded());
        return fs::file_size(path("a.out"));
    };
    succeed({"build", "conv input=?x64x?x?x? weight=64x64x3x3x3 padding=1 dtype=f16", "--name", "k",
             "--target", "portable"});
    const auto with_kernel = program_bytes("k(0, 0, 0, 0, 0) != TW_NULL_ARGUMENT", {"-s", "-lk"});
    EXPECT_LE(with_kernel - program_bytes("0", {"-s"}), 300000);
}

}  // namespace
}  // namespace tilewright
