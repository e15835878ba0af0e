// Numeric tests of every kernel that the build generated from the lists.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/library.h"
#include "compiler/toolchain/host.h"
#include "harness/check/check.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

struct BuiltKernel {
    std::string list;
    ListEntry entry;

    Promise promise() const {
        const bool is_planned_for_cpu =
            list != "plain" && list != "naive" && list != "ascend" && list != "table";
        return is_planned_for_cpu ? promise_of(entry.problem, make_plan(entry.problem, host_machine()))
                                  : direct_sums;
    }

    KernelFunctions load_at(const Problem &sizes) const {
        return load_kernel(built_path("lib" + list + "_kernels.so"), list + "_kernels_" + entry.name, sizes);
    }
    KernelFunctions load() const { return load_at(entry.problem); }
};

std::vector<BuiltKernel> built_kernels() {
    std::vector<BuiltKernel> kernels;
    for (const std::string list :
         {"cpu", "winograd", "gradient", "dynamic", "streaming", "steps", "fused", "quantised", "layers",
          "attention", "plain", "naive", "ascend", "table", "awkward", "edges"}) {
        const std::filesystem::path written = source_path("tests/kernels/" + list + ".txt");
        for (const ListEntry &entry :
             read_list(std::filesystem::exists(written) ? written : built_path(list + ".txt"))) {
            kernels.push_back({list, entry});
        }
    }
    return kernels;
}

class Generated : public testing::TestWithParam<BuiltKernel> {};

TEST_P(Generated, MatchesTheReference) {
    const auto load = [](const Problem &sizes) { return GetParam().load_at(sizes); };
    EXPECT_EQ(check_at_each_size(GetParam().entry.problem, load, GetParam().promise()).failure, "")
        << to_text(GetParam().entry.problem);
}

INSTANTIATE_TEST_SUITE_P(Kernels, Generated, testing::ValuesIn(built_kernels()),
                         [](const auto &info) { return info.param.list + '_' + info.param.entry.name; });

double dot(const Tensor &a, const Tensor &b) {
    return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

Tensor result_of(const BuiltKernel &kernel, const Operands &operands) {
    const KernelCall call(kernel.entry.problem, kernel.load(), operands);
    call.run();
    return call.result();
}

// A Winograd kernel, beside the `direct` schedule's kernel, whose plan is also that of its fallback. Their
// bits tell which path an element took. The bias is zero, since the two may add it at different times.
class BothPaths : public testing::TestWithParam<BuiltKernel> {
protected:
    void SetUp() override {
        ASSERT_EQ(GetParam().promise().on_normal_data, Tolerance::transform);
        PlanOptions options;
        options.schedule = Schedule::direct;
        const Kernel kernel("direct", problem, make_plan(problem, host_machine(), options));
        library_ = std::make_unique<TemporaryLibrary>(std::span(&kernel, 1), GenerationOptions{});
        require_generated(kernel, library_->generated(0));
        std::ranges::fill(operands.bias.values, 0.0F);
    }

    std::vector<float> by_winograd() const { return result_of(GetParam(), operands).values; }
    std::vector<float> by_direct_sums() const {
        return KernelCall(problem, load_kernel(library_->path(), "direct", problem), operands)
            .fresh_result()
            .values;
    }

    // Two ways of adding agree now and then by chance.
    static bool mostly_differ(const std::vector<float> &a, const std::vector<float> &b) {
        return 2 * std::inner_product(a.begin(), a.end(), b.begin(), size_t{0}, std::plus(),
                                      std::not_equal_to()) >
               a.size();
    }

    // In the middle of the first image's first channel.
    void plant_sentinel() {
        const Shape &shape = operands.source.shape;
        int64_t flat = 0;
        for (size_t axis = 2; axis < shape.size(); ++axis) {
            flat = flat * shape[axis] + shape[axis] / 2;
        }
        operands.source.values[flat] = 1e30F;
    }

    const Problem problem = GetParam().entry.problem;
    Operands operands = random_operands(problem, Fill::unit_normal, 1);

private:
    std::unique_ptr<TemporaryLibrary> library_;
};

class BothPathsOfAConvolution : public BothPaths {};
class BothPathsOfAWeightGradient : public BothPaths {};

TEST_P(BothPathsOfAConvolution, RunInOneCall) {
    const std::vector<float> undisturbed = by_winograd();
    plant_sentinel();
    const std::vector<float> guarded = by_winograd();
    const std::vector<float> direct = by_direct_sums();
    int neighbours = 0;
    for (size_t i = 0; i < guarded.size(); ++i) {
        if (guarded[i] != undisturbed[i] && std::abs(direct[i]) < 1e6) {
            ASSERT_EQ(guarded[i], direct[i]) << "element " << i;
            ++neighbours;
        }
    }
    EXPECT_GT(neighbours, 0);
    EXPECT_TRUE(mostly_differ(guarded, direct));

    // One filter that is made by hand sends every element to direct sums.
    Filters(problem.get<Convolution>())
        .for_each_weight(operands.weight, 0, [](float &weight, int64_t, int64_t) { weight = 1; });
    EXPECT_TRUE(by_winograd() == by_direct_sums());
}

TEST_P(BothPathsOfAWeightGradient, AreChosenByTheData) {
    EXPECT_TRUE(mostly_differ(by_winograd(), by_direct_sums()));
    operands.source.values.back() = INFINITY;
    EXPECT_TRUE(by_winograd() == by_direct_sums());
}

auto kernels_named(const std::string &list, const std::vector<std::string> &names) {
    std::vector<BuiltKernel> kernels = built_kernels();
    std::erase_if(kernels, [&](const BuiltKernel &kernel) {
        return kernel.list != list || std::ranges::count(names, kernel.entry.name) == 0;
    });
    return testing::ValuesIn(kernels);
}

std::string name_of_entry(const testing::TestParamInfo<BuiltKernel> &info) {
    return info.param.entry.name;
}

INSTANTIATE_TEST_SUITE_P(Kernels, BothPathsOfAConvolution,
                         kernels_named("winograd", {"plane", "planar_volume", "gradient", "phases"}),
                         name_of_entry);
INSTANTIATE_TEST_SUITE_P(Kernels, BothPathsOfAWeightGradient, kernels_named("gradient", {"winograd"}),
                         name_of_entry);

// <A x, y> = <x, A' y>, where A is the forward kernel less its value at zero. No reference is involved.
TEST(Gradients, AreAdjointToTheirForwardKernels) {
    const std::vector<BuiltKernel> kernels = built_kernels();
    int pairs = 0;
    for (const BuiltKernel &forward : kernels) {
        const auto gradient = std::ranges::find_if(kernels, [&](const BuiltKernel &other) {
            return other.list == forward.list && other.entry.name == forward.entry.name + "_grad";
        });
        if (gradient == kernels.end() || forward.entry.problem->dtype != DataType::f32) {
            continue;
        }
        Operands x = random_operands(forward.entry.problem, Fill::small_integers, 1);
        Operands y = random_operands(gradient->entry.problem, Fill::small_integers, 2);
        y.weight = x.weight;
        const double left = dot(result_of(forward, x), y.source);
        const double right = dot(x.source, result_of(*gradient, y));
        std::ranges::fill(x.source.values, 0.0F);
        EXPECT_EQ(left - dot(result_of(forward, x), y.source), right) << forward.entry.name;
        EXPECT_NE(right, 0) << forward.entry.name;
        ++pairs;
    }
    EXPECT_EQ(pairs, 16);
}

// <conv(x, w), y> = <w, conv_grad_weight(x, y)>.
TEST(Gradients, OfWeightsAreAdjointToTheirForwardKernels) {
    const std::vector<ListEntry> entries = read_list(source_path("tests/kernels/gradient.txt"));
    const auto named = [&](const std::string &name) {
        return BuiltKernel{"gradient", *std::ranges::find(entries, name, &ListEntry::name)};
    };
    const Operands x = random_operands(named("plain_forward").entry.problem, Fill::small_integers, 1);
    Operands y = random_operands(named("plain").entry.problem, Fill::small_integers, 2);
    y.source = x.source;
    const double right = dot(x.weight, result_of(named("plain"), y));
    EXPECT_EQ(dot(result_of(named("plain_forward"), x), y.weight), right);
    EXPECT_NE(right, 0);
}

}  // namespace
}  // namespace tilewright
