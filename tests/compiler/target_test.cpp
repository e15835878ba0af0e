// The numeric promises on each target: natively where this CPU can, and otherwise under qemu-user.
#include <bit>
#include <cmath>

#include "harness/check/emulation.h"
#include "problem/narrow_float.h"
#include "runtime/isa.h"
#include "schedules/tiling/planner.h"
#include "tests/special_values.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

const Arguments old_x86 = {"qemu-x86_64", "-cpu", "qemu64"};

struct Platform {
    std::string target;
    Arguments emulator;
};

class OnTarget : public testing::TestWithParam<Platform> {
protected:
    void SetUp() override {
        if (!GetParam().emulator.empty()) {
            SKIP_WITHOUT(GetParam().emulator.front());
            SKIP_WITHOUT(target_.isa == Isa::aarch64 ? "aarch64-linux-gnu-gcc" : "cc");
            emulator_ = std::make_unique<Emulator>(GetParam().emulator, target_, GenerationOptions{});
        } else if (!tw_level_includes(tw_cpu_level(), facts_of(target_.isa).level)) {
            GTEST_SKIP() << "this CPU cannot run " << GetParam().target;
        }
    }

    void generate(const std::vector<ListEntry> &entries, bool always_prefetch = false) {
        for (const auto &[name, problem, place] : entries) {
            Plan plan = make_plan(problem, target_.machine());
            if (auto *convolution = std::get_if<ConvolutionPlan>(&plan)) {
                convolution->block.prefetch |= always_prefetch;
                convolution->block.prefetch_result |= always_prefetch;
                convolution->block.prefetch_tensors |= always_prefetch;
            } else if (auto *pad = std::get_if<PadPlan>(&plan)) {
                pad->prefetch_result |= always_prefetch;
            }
            kernels.emplace_back("k_" + name, problem, std::vector<Variant>{{plan, target_}});
        }
        library_ = std::make_unique<TemporaryLibrary>(kernels, GenerationOptions{});
        for (size_t i = 0; i < kernels.size(); ++i) {
            require_generated(kernels[i], library_->generated(i));
        }
    }

    KernelFunctions load(const Kernel &kernel, const Problem &sizes) const {
        return emulator_ ? emulator_->load(library_->path(), kernel.name, sizes)
                         : load_kernel(library_->path(), kernel.name, sizes);
    }

    std::vector<Kernel> kernels;

private:
    Target target_ = targets_named(GetParam().target).front();
    std::unique_ptr<Emulator> emulator_;
    std::unique_ptr<TemporaryLibrary> library_;
};

TEST_P(OnTarget, KernelsKeepThePromises) {
    generate(read_list(source_path("tests/kernels/targets.txt")));
    for (const Kernel &kernel : kernels) {
        const Problem &problem = kernel.problem;
        const Promise promise = promise_of(problem, kernel.plan());
        EXPECT_EQ(check_at_each_size(
                      problem, [&](const Problem &sizes) { return load(kernel, sizes); }, promise)
                      .failure,
                  "")
            << kernel.name;
        EXPECT_TRUE(kernel.name != "k_winograd" || kernel.plan().is_winograd());
        const auto *convolution = problem.as<Convolution>();
        if (convolution == nullptr || (convolution->math != Math::hf32 && !convolution->is_quantised())) {
            expect_subnormals_to_be_kept(problem, load(kernel, problem));
        }
        if (convolution != nullptr && convolution->bias == Bias::f32 && problem->packs_weights()) {
            expect_a_nan_bias_to_reach_every_output(problem, load(kernel, problem));
        }
    }
}

// The last prefetches reach past the packed weights.
TEST_P(OnTarget, PrefetchingChangesNoResult) {
    generate(parse_list("open: conv input=1x16x?12x?12 weight=40x16x3x3 padding=1 layout=channels_last\n"
                        "rim: conv_grad_input input=1x6x9x9 weight=8x3x3x3 stride=2 padding=1 groups=2 "
                        "padding_mode=reflect dtype=bf16",
                        ""),
             true);
    for (const Kernel &kernel : kernels) {
        const auto at_sizes = [&](const Problem &sizes) { return load(kernel, sizes); };
        EXPECT_EQ(
            check_at_each_size(kernel.problem, at_sizes, promise_of(kernel.problem, kernel.plan())).failure,
            "")
            << kernel.name;
    }
}

// Each midpoint between two values of the type, and its two neighbours.
std::vector<float> rounding_boundaries(DataType type) {
    std::vector<float> values = {std::bit_cast<float>(0x7fffffffU), std::bit_cast<float>(0xff800001U),
                                 INFINITY};
    for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
        if (const double value = from_bits(bits, type); std::isfinite(value)) {
            const auto midpoint =
                static_cast<float>(value + std::copysign(unit_in_last_place(value, type) / 2, value));
            values.insert(values.end(), {std::nextafter(midpoint, -INFINITY), midpoint,
                                         std::nextafter(midpoint, INFINITY)});
        }
    }
    return values;
}

// An f32 bias over zero weights carries any f32 to the narrowing.
TEST_P(OnTarget, NarrowsToNearestEvenAtEveryBoundary) {
    generate(
        parse_list("f16: conv input=1x1x1 weight=196608x1x1 bias=f32 dtype=f16\nbf16: conv input=1x1x1 "
                   "weight=196608x1x1 bias=f32 dtype=bf16",
                   ""));
    for (const Kernel &kernel : kernels) {
        const Problem &problem = kernel.problem;
        Operands operands = random_operands(problem, Fill::small_integers, 1);
        std::ranges::fill(operands.weight.values, 0.0F);
        const std::vector<float> values = rounding_boundaries(problem->dtype);
        std::ranges::copy(values, operands.bias.values.begin());
        const Tensor result = KernelCall(problem, load(kernel, problem), operands).fresh_result();
        for (size_t i = 0; i < values.size(); ++i) {
            ASSERT_TRUE(std::isnan(values[i]) ? std::isnan(result.values[i])
                                              : result.values[i] == round_to(values[i], problem->dtype))
                << values[i] << " became " << result.values[i];
        }
    }
}

// Random data seldom leaves the first few periods of a function's range reduction.
TEST_P(OnTarget, ExponentialsKeepTheirBoundsOverTheirWholeRange) {
    std::string list;
    for (const std::string step : {"exp", "sigmoid", "silu", "gelu", "erf"}) {
        list += fmt::format("{0}: elementwise input=20000 steps={0}\n", step);
    }
    generate(parse_list(list, ""));
    for (const Kernel &kernel : kernels) {
        const Problem &problem = kernel.problem;
        Operands operands = random_operands(problem, Fill::unit_normal, 1);
        for (int i = 0; i < 10000; ++i) {
            operands.source.values[i] = static_cast<float>(i - 5000) / 47;
        }
        const Tensor result = KernelCall(problem, load(kernel, problem), operands).fresh_result();
        const Comparison comparison =
            compare(result, Reference(problem, operands), problem->dtype, Tolerance::summation);
        EXPECT_EQ(comparison.failures, 0) << kernel.name << ": " << comparison.describe_failure();
    }
}

INSTANTIATE_TEST_SUITE_P(Targets, OnTarget,
                         testing::Values(Platform{"x86-64", old_x86}, Platform{"x86-64-avx2", {}},
                                         Platform{"x86-64-avx512", {}}, Platform{"x86-64-zen4", {}},
                                         Platform{"aarch64",
                                                  {"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"}}),
                         [](const auto &info) { return std::string(split(info.param.target, "-").back()); });

// Takes its weights from the file "packed", or packs them into it; and exits with the kernel's status.
constexpr const char *packing_program = R"(#include <stdio.h>
#include <stdlib.h>
#include "k.h"
int main(void) {
    float in[k_INPUT_ELEMENTS] = {1}, weight[k_WEIGHT_ELEMENTS] = {2}, bias[2] = {3}, out[k_OUTPUT_ELEMENTS];
    void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, k_packed_size());
    FILE *file = fopen("packed", "rb");
    if (file == NULL || fread(packed, k_packed_size(), 1, file) != 1) {
        const tw_status status = k_pack(weight, bias, packed, NULL);
        if (status != TW_OK) return status;
        fwrite(packed, k_packed_size(), 1, fopen("packed", "wb"));
    }
    const tw_status status = k(in, packed, out, NULL);
    return status != TW_OK ? status : out[0] != 5 ? 99 : 0;
}
)";

TEST_F(Tool, AKernelForANewerCpuReturnsAStatus) {
    SKIP_WITHOUT("qemu-x86_64");
    succeed({"build", tiny, "--name", "k", "--target", "x86-64-avx2"});
    EXPECT_EQ(run_c(packing_program, {"-lk"}, old_x86).exit_status, TW_UNSUPPORTED_CPU);
}

TEST_F(Tool, APortableKernelPicksAVariantThatKnowsItsWeights) {
    SKIP_WITHOUT("qemu-x86_64");
    succeed({"build", tiny, "--name", "k", "--target", "portable"});
    EXPECT_EQ(run_c(packing_program, {"-lk"}, old_x86).exit_status, TW_OK);
    EXPECT_EQ(run({"env", "TILEWRIGHT_MAX_ISA=baseline", "./a.out"}).exit_status, TW_OK);
    EXPECT_EQ(run({"./a.out"}).exit_status, tw_cpu_level() > TW_BASELINE ? TW_WRONG_PACKED : TW_OK);
    fs::remove(path("packed"));
    EXPECT_EQ(run({"./a.out"}).exit_status, TW_OK);
}

TEST_F(Tool, RefusesATargetThatItCannotRun) {
    expect_refusal({"check", tiny, "--target", "aarch64"}, "give --emulator");
    expect_refusal({"build", tiny, "--name", "k", "--target", "aarch64", "--cc", "cc"},
                   "and the target is aarch64");
    expect_refusal({"plan", tiny, "--target", "portible"}, "did you mean 'portable'?");
}

}  // namespace
}  // namespace tilewright
