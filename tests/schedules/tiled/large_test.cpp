// Tensors past 2^31 elements and past 4 GB. `scripts/dev.py test --large` runs these; they need 12 GB of
// memory.
#include <cstring>

#include "compiler/library.h"
#include "compiler/toolchain/host.h"
#include "harness/check/check.h"
#include "problem/narrow_float.h"
#include "problem/shapes.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

// Such a tensor is too large for the reference, but along one axis it repeats a smaller one, for which the
// reference can answer. The period is a prime, so an offset that wraps around lands on another value.
struct Repeating {
    std::string text;  // With {} for that axis's extent.
    int axis = 0;
    int64_t extent = 0;
};

constexpr int64_t period = 251;

// Calls `visit` with each run of elements, and where a tensor of three periods has the same.
template <typename Visit>
void for_each_period(const Storage &large, const Storage &small, int axis, Visit visit) {
    std::vector<int64_t> step(small.shape().size());
    step[axis] = 1;
    const int64_t bytes = small.offset(step) * element_bytes(small.type());
    const int64_t extent = large.shape()[axis];
    const int64_t skipped = extent - small.shape()[axis];
    for (int64_t outer = 0; outer * extent * bytes < static_cast<int64_t>(large.bytes()); ++outer) {
        for (int64_t first = 0; first < extent; first += period) {
            const int64_t like = first == 0 ? 0 : std::max(period, first - skipped);
            visit((outer * extent + first) * bytes, (outer * small.shape()[axis] + like) * bytes,
                  std::min(period, extent - first) * bytes);
        }
    }
}

class Large : public testing::TestWithParam<Repeating> {};

TEST_P(Large, GivesRightResults) {
    const auto &[text, axis, least_extent] = GetParam();
    const Problem large = parse_problem(fmt::format(fmt::runtime(text), round_up(least_extent, period)));
    const Problem small = parse_problem(fmt::format(fmt::runtime(text), 3 * period));
    const Kernel kernel("large", large, make_plan(large, host_machine()));
    const TemporaryLibrary library({&kernel, 1}, {});
    require_generated(kernel, library.generated(0));
    const KernelFunctions functions = load_kernel(library.path(), kernel.name, large);

    Operands operands = random_operands(small, Fill::small_integers, 1);
    const Shape &shape = operands.source.shape;
    const int64_t inner = saturating_product(std::span(shape).subspan(axis + 1));
    for (int64_t i = 0; i < std::ssize(operands.source.values); ++i) {
        operands.source.values[i] =
            operands.source.values[i / inner % shape[axis] < period ? i : i - period * inner];
    }
    const GuardedTensors like(small, operands);
    const Reference reference(small, operands);
    Tensor expected = {reference.shape(), std::vector<float>(element_count(reference.shape()))};
    for (int64_t i = 0; i < std::ssize(expected.values); ++i) {
        expected.values[i] =
            static_cast<float>(round_to(reference.at(unflatten(i, expected.shape)).value, small->dtype));
    }
    like.storages.result.store(expected, like.result.bytes());

    const Storages storages(large);
    ASSERT_GT(std::max(storages.source.bytes(), storages.result.bytes()), size_t{1} << 32);
    const GuardedMemory source(storages.source.bytes(), Guard::after);
    const GuardedMemory result(storages.result.bytes(), Guard::after);
    const GuardedMemory packed(functions.pack ? functions.packed_size() : 0, Guard::after);
    for_each_period(
        storages.source, like.storages.source, axis, [&](int64_t at, int64_t from, int64_t bytes) {
            std::ranges::copy(like.source.bytes().subspan(from, bytes), source.bytes().begin() + at);
        });
    ASSERT_EQ(functions.pack ? functions.pack({like.weight.data(), like.bias.data()}, packed.data(), nullptr)
                             : TW_OK,
              TW_OK);
    ASSERT_EQ(functions.compute({source.data(), packed.data(), result.data()}, nullptr), TW_OK);
    for_each_period(
        storages.result, like.storages.result, axis, [&](int64_t at, int64_t from, int64_t bytes) {
            // The sign of a zero sum is unspecified, so bytes that differ are compared again as numbers.
            const Storage run = Storage::of_tensor({bytes / element_bytes(small->dtype)},
                                                   Layout::channels_first, small->dtype);
            ASSERT_TRUE(std::memcmp(&result.bytes()[at], &like.result.bytes()[from], bytes) == 0 ||
                        run.load(result.bytes().subspan(at)).values ==
                            run.load(like.result.bytes().subspan(from)).values)
                << "from byte " << at;
        });
}

INSTANTIATE_TEST_SUITE_P(
    Tensors, Large,
    testing::Values(
        Repeating{
            "conv input=1x16x{}x64 weight=16x16x3x1 padding=1,0 dtype=f16 layout=channels_last math=strict",
            2, 2200000},
        Repeating{"conv_grad_input input=1x16x{}x64 weight=2x16x3x1 padding=1,0 dtype=bf16 math=strict", 2,
                  2200000},
        Repeating{"conv input=1x16x?{}x64 weight=2x16x3x1 padding=1,0 layout=channels_last math=strict", 2,
                  1100000},
        Repeating{"pad_grad input=2x{}x1024 padding=1,2 mode=reflect dtype=f16", 1, 1100000}));

}  // namespace
}  // namespace tilewright
