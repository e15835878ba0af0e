// The generated C interface, through its header and its static library.
#include "interface.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "compiler/toolchain/host.h"
#include "harness/check/loaded_kernel.h"
#include "problem/narrow_float.h"
#include "schedules/tiling/plan/gaps.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

using Floats = std::vector<float>;
using Words = std::vector<uint16_t>;

Words f16_words(const Floats &values) {
    Words words;
    for (const float value : values) {
        words.push_back(static_cast<uint16_t>(to_bits(value, DataType::f16)));
    }
    return words;
}

class Layer : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(interface_layer_pack(weight.data(), bias.data(), packed.data(), nullptr), TW_OK);
        ASSERT_EQ(interface_layer(input.data(), packed.data(), expected.data(), nullptr), TW_OK);
    }

    tw_status run(const tw_context &context) {
        output.assign(expected.size(), NAN);
        return interface_layer(input.data(), packed.data(), output.data(), &context);
    }

    static Floats normal(size_t count) {
        return random_tensor({static_cast<int64_t>(count)}, DataType::f32, Fill::unit_normal, count).values;
    }

    Floats input = normal(interface_layer_INPUT_ELEMENTS);
    Floats weight = normal(interface_layer_WEIGHT_ELEMENTS);
    Floats bias = normal(interface_layer_BIAS_ELEMENTS);
    Floats expected = Floats(interface_layer_OUTPUT_ELEMENTS);
    Floats output;
    GuardedMemory packed{interface_layer_packed_size(), Guard::after};
};

TEST_F(Layer, ReturnsAStatusForBadArguments) {
    static_assert(sizeof(tw_status) == sizeof(int));
    EXPECT_EQ(interface_layer(nullptr, packed.data(), expected.data(), nullptr), TW_NULL_ARGUMENT);
    EXPECT_EQ(interface_layer(input.data(), packed.data(), nullptr, nullptr), TW_NULL_ARGUMENT);
    EXPECT_EQ(interface_layer_pack(weight.data(), nullptr, packed.data(), nullptr), TW_NULL_ARGUMENT);
    EXPECT_EQ(interface_fold(nullptr, expected.data(), nullptr), TW_NULL_ARGUMENT);
    EXPECT_EQ(interface_layer(input.data(), packed.bytes().data() + 4, expected.data(), nullptr),
              TW_MISALIGNED);
    EXPECT_EQ(run(context_with_threads(-1)), TW_INVALID_CONTEXT);
}

TEST_F(Layer, ReadsOnlyAsMuchContextAsTheCallerHas) {
    tw_context context = context_with_threads(1);
    context.size = offsetof(tw_context, user);
    context.allocate = [](void *, size_t, size_t) -> void * { return nullptr; };
    EXPECT_EQ(run(context), TW_OK);
    EXPECT_EQ(output, expected);
    EXPECT_EQ(run(tw_context{}), TW_OK);
}

TEST_F(Layer, RunsOnTheCallersThreads) {
    int most_tasks = 0;
    tw_context context = context_with_threads(2);
    context.user = &most_tasks;
    context.parallel_for = [](void *user, int count, void (*task)(void *, int), void *closure) {
        *static_cast<int *>(user) = count;
        std::vector<std::jthread> threads;
        for (int i = count; i-- > 0;) {
            threads.emplace_back(task, closure, i);
        }
    };
    EXPECT_EQ(run(context), TW_OK);
    EXPECT_EQ(output, expected);
    EXPECT_EQ(most_tasks, 2);
}

// Keeps the size before each block.
struct Heap {
    static constexpr size_t header_words = 8;  // One alignment.

    int allowed = std::numeric_limits<int>::max();
    size_t live_bytes = 0;
    size_t peak_bytes = 0;

    tw_context context() {
        tw_context hooks = context_with_threads(1);
        hooks.user = this;
        hooks.allocate = [](void *user, size_t bytes, size_t alignment) -> void * {
            auto &heap = *static_cast<Heap *>(user);
            if (heap.allowed-- <= 0) {
                return nullptr;
            }
            heap.live_bytes += bytes;
            heap.peak_bytes = std::max(heap.peak_bytes, heap.live_bytes);
            auto *block = static_cast<size_t *>(std::aligned_alloc(alignment, bytes + alignment));
            *block = bytes;
            return block + header_words;
        };
        hooks.release = [](void *user, void *memory) {
            size_t *block = static_cast<size_t *>(memory) - header_words;
            static_cast<Heap *>(user)->live_bytes -= *block;
            std::free(block);
        };
        return hooks;
    }
};

TEST_F(Layer, AllocatesWhatItsPlanPredicts) {
    const Problem problem = read_list(source_path("tests/kernels/interface.txt")).front().problem;
    const auto predicted = static_cast<double>(scratch_bytes(problem, make_plan(problem, host_machine())));
    Heap heap;
    EXPECT_EQ(run(heap.context()), TW_OK);
    EXPECT_EQ(output, expected);
    EXPECT_EQ(heap.live_bytes, 0);
    EXPECT_NEAR(static_cast<double>(heap.peak_bytes), predicted, 512);  // Each block is padded.
}

TEST_F(Layer, AFailedAllocationLeaksNothing) {
    for (const int allowed : {0, 1}) {
        Heap heap{.allowed = allowed};
        EXPECT_EQ(run(heap.context()), TW_OUT_OF_MEMORY);
        EXPECT_EQ(heap.live_bytes, 0);
    }
}

TEST_F(Layer, IsReentrant) {
    std::atomic<int> wrong = 0;
    {
        std::vector<std::jthread> callers(8);
        for (std::jthread &caller : callers) {
            caller = std::jthread([&] {
                for (int call = 0; call < 10; ++call) {
                    Floats own(expected.size());
                    wrong += interface_layer(input.data(), packed.data(), own.data(), nullptr) != TW_OK ||
                                     own != expected
                                 ? 1
                                 : 0;
                }
            });
        }
    }
    EXPECT_EQ(wrong, 0);
}

TEST_F(Layer, WorksInAChildOfFork) {
    const pid_t child = fork();
    if (child == 0) {
        _exit(run(tw_context{}) == TW_OK && output == expected ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

TEST(Rounding, ComesAfterTheBias) {
    const GuardedMemory packed(interface_sum_then_bias_packed_size(), Guard::after);
    Words output(1);
    ASSERT_EQ(
        interface_sum_then_bias_pack(f16_words({1, 1}).data(), f16_words({1}).data(), packed.data(), nullptr),
        TW_OK);
    ASSERT_EQ(interface_sum_then_bias(f16_words({2048, 1}).data(), packed.data(), output.data(), nullptr),
              TW_OK);
    EXPECT_EQ(output, f16_words({2050}));
}

TEST(Rounding, ComesAfterAPadGradientsWholeSum) {
    Words output(3);
    ASSERT_EQ(interface_depth_fold(f16_words({2048, 0, 1, 0, 1}).data(), output.data(), nullptr), TW_OK);
    EXPECT_EQ(output, f16_words({0, 2050, 0}));
}

TEST(Rounding, Hf32KeepsElevenFractionBitsAndTiesToEven) {
    const GuardedMemory packed(interface_hf32_packed_size(), Guard::after);
    const float weight = 1 + 0x1p-13F;
    const Floats input = {1 + 0x1p-11F, 1 + 0x1p-12F, 1 + 0x3p-12F, 1 + 0x1p-12F + 0x1p-23F};
    Floats output(4);
    ASSERT_EQ(interface_hf32_pack(&weight, nullptr, packed.data(), nullptr), TW_OK);
    ASSERT_EQ(interface_hf32(input.data(), packed.data(), output.data(), nullptr), TW_OK);
    EXPECT_EQ(output, (Floats{1 + 0x1p-11F, 1, 1 + 0x1p-10F, 1 + 0x1p-11F}));
}

TEST_F(Layer, RefusesWeightsThatWerePackedForAnother) {
    ASSERT_EQ(interface_hf32_pack(weight.data(), nullptr, packed.data(), nullptr), TW_OK);
    EXPECT_EQ(run({}), TW_WRONG_PACKED);
    std::ranges::fill(packed.bytes(), std::byte{0});
    EXPECT_EQ(run({}), TW_WRONG_PACKED);
}

TEST_F(Layer, LeavesTheFloatingPointControlsAlone) {
    std::fesetround(FE_UPWARD);
    femode_t before{};
    femode_t after{};
    std::feclearexcept(FE_ALL_EXCEPT);
    fegetmode(&before);
    EXPECT_EQ(interface_layer_pack(weight.data(), bias.data(), packed.data(), nullptr), TW_OK);
    EXPECT_EQ(run({}), TW_OK);
    std::feclearexcept(FE_ALL_EXCEPT);
    fegetmode(&after);
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(&before, 1)), std::as_bytes(std::span(&after, 1))));
}

TEST(DynamicShape, AnswersForItsOutputAndNamesWhatIsBad) {
    std::array<int64_t, 4> extents{};
    const auto status = [&](interface_image_shape shape) {
        return interface_image_output_shape(&shape, extents.data());
    };
    EXPECT_EQ(status({.batch = 3, .height = 10, .width = 2}), TW_OK);
    EXPECT_EQ(extents, (std::array<int64_t, 4>{3, 4, 5, 1}));
    EXPECT_EQ(status({0, 10, 10}), TW_BAD_SIZE);
    EXPECT_EQ(status({1, INT64_MIN, 10}), TW_BAD_SIZE);
    EXPECT_EQ(status({1, 10, 1}), TW_BAD_PADDING);
    EXPECT_EQ(status({1, INT64_MAX, 10}), TW_TOO_LARGE);
    EXPECT_EQ(status({1 << 29, 1 << 29, 1 << 29}), TW_TOO_LARGE);
    EXPECT_EQ(interface_image_output_shape(nullptr, extents.data()), TW_NULL_ARGUMENT);

    const interface_image_shape bad = {1, 10, 1};
    EXPECT_EQ(interface_image_packed_size(&bad), 0);
    EXPECT_EQ(interface_image(&bad, nullptr, nullptr, nullptr, nullptr), TW_BAD_PADDING);
}

TEST(DynamicShape, ScratchDoesNotGrowWithTheInput) {
    const auto peak_bytes = [](interface_unbounded_shape shape) {
        const Floats ones(shape.batch * 32 * shape.height * shape.width, 1);
        Floats output(ones.size());
        const GuardedMemory packed(interface_unbounded_packed_size(&shape), Guard::after);
        EXPECT_EQ(interface_unbounded_pack(&shape, ones.data(), nullptr, packed.data(), nullptr), TW_OK);
        Heap heap;
        const tw_context context = heap.context();
        EXPECT_EQ(interface_unbounded(&shape, ones.data(), packed.data(), output.data(), &context), TW_OK);
        return heap.peak_bytes;
    };
    const size_t typical = peak_bytes({1, 48, 48});
    EXPECT_GT(typical, 0);
    EXPECT_EQ(peak_bytes({10, 48, 48}), typical);
    // A task keeps its area but not its shape, and with the shape goes the halo.
    EXPECT_LE(peak_bytes({1, 480, 48}), typical * 5 / 4);
    EXPECT_LE(peak_bytes({1, 480, 480}), typical * 5 / 4);
}

class AnyLayer : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(interface_any_pack(&shape, ones.data(), nullptr, packed.data(), nullptr), TW_OK);
    }
    tw_status run() { return interface_any(&shape, ones.data(), packed.data(), output.data(), nullptr); }

    // 4 to 40 channels, 30x30, 3x3.
    interface_any_shape shape = {4, 30, 30, 40, 3, 3, 1, 1, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0};
    Floats ones = Floats(4 * 30 * 30, 1);
    Floats output = Floats(40 * 28 * 28);
    GuardedMemory packed{interface_any_packed_size(&shape), Guard::after};
};

TEST_F(AnyLayer, TakesItsTilesFromTheCaller) {
    for (const int64_t side : {0, 1, 5, 17, 1 << 30}) {
        shape.tile_rows = shape.tile_columns = shape.tile_channels = side;
        std::ranges::fill(output, NAN);
        ASSERT_EQ(run(), TW_OK);
        EXPECT_EQ(output, Floats(output.size(), 36)) << side;
    }
}

TEST_F(AnyLayer, ServesNewExtentsWithoutRepackingButNotANewWindow) {
    shape.height = 3;
    EXPECT_EQ(run(), TW_OK);
    shape.kernel_height = 4;
    EXPECT_EQ(run(), TW_BAD_WINDOW);
    shape.kernel_height = 2;
    EXPECT_EQ(run(), TW_WRONG_PACKED);
    shape.groups = 3;
    EXPECT_EQ(run(), TW_BAD_CHANNELS);
}

}  // namespace
}  // namespace tilewright
