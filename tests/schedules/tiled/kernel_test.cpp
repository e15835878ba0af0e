// Numeric tests of every kernel that the build generated from the lists.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/toolchain/host.h"
#include "harness/check/check.h"
#include "schedules/tiling/planner.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

struct BuiltKernel {
    std::string list;
    ListEntry entry;

    Tolerance tolerance() const {
        const bool is_planned_for_cpu = list != "naive" && list != "ascend" && list != "table";
        return is_planned_for_cpu ? tolerance_of(make_plan(entry.problem, host_machine()))
                                  : Tolerance::summation;
    }

    KernelFunctions load_at(const Problem &sizes) const {
        return load_kernel(built_path("lib" + list + "_kernels.so"), list + "_kernels_" + entry.name, sizes);
    }
    KernelFunctions load() const { return load_at(entry.problem); }
};

std::vector<BuiltKernel> built_kernels() {
    std::vector<BuiltKernel> kernels;
    for (const std::string list :
         {"cpu", "winograd", "gradient", "dynamic", "naive", "ascend", "table", "awkward", "edges"}) {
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
    EXPECT_EQ(check_at_each_size(GetParam().entry.problem, load, GetParam().tolerance()).failure, "")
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

// <A x, y> = <x, A' y>, where A is the forward kernel less its value at zero. No reference is involved.
TEST(Gradients, AreAdjointToTheirForwardKernels) {
    const std::vector<BuiltKernel> kernels = built_kernels();
    int pairs = 0;
    for (const BuiltKernel &forward : kernels) {
        const auto gradient = std::ranges::find_if(kernels, [&](const BuiltKernel &other) {
            return other.list == forward.list && other.entry.name == forward.entry.name + "_grad";
        });
        if (gradient == kernels.end() || forward.entry.problem.dtype != DataType::f32) {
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
