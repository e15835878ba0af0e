// Pairs of bf16: with the instruction on a CPU that has it, and in f32 on any other.
#include <cmath>

#include "compiler/library.h"
#include "compiler/toolchain/host.h"
#include "problem/text.h"
#include "runtime/isa.h"
#include "schedules/tiling/plan/validator.h"
#include "schedules/tiling/planner.h"
#include "tests/special_values.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

CpuMachine with_dot_products(CpuMachine machine) {
    machine.bf16_dot = 1;
    return machine;
}

std::string_view chosen(const std::string &text, const CpuMachine &machine) {
    return make_plan(parse_problem(text), machine).algorithm_name();
}

TEST(Dot, IsChosenOnlyWhereItApplies) {
    const CpuMachine machine = with_dot_products(avx2_machine());
    const std::string layer = "conv input=1x64x28x28 weight=64x64x1x1";
    EXPECT_EQ(chosen(layer + " dtype=bf16", machine), "dot");
    EXPECT_EQ(chosen(layer + " dtype=bf16", avx2_machine()), "direct");
    EXPECT_EQ(chosen(layer + " dtype=f16", machine), "direct");
    EXPECT_EQ(chosen("conv input=1x?64x28x28 weight=64x?64x1x1 dtype=bf16", machine), "direct");

    // Three channels make no pairs, but a row of the window does, where its pixels are neighbours in memory.
    const std::string stem =
        "conv input=1x3x224x224 weight=64x3x7x7 stride=2 padding=3 math=strict dtype=bf16";
    EXPECT_EQ(chosen(stem + " layout=channels_last", machine), "dot");
    EXPECT_EQ(chosen(stem + " layout=channels_last dilation=2", machine), "direct");
    EXPECT_EQ(chosen(stem, machine), "direct");

    const Plan plan = make_plan(parse_problem(layer + " dtype=bf16"), machine);
    for (const std::string &other :
         {layer, std::string("conv input=1x65x28x28 weight=64x65x1x1 dtype=bf16")}) {
        EXPECT_TRUE(contains(refusal_of([&] { validate(parse_problem(other), plan); }), "algorithm=dot"))
            << other;
    }
}

// A subnormal source, a subnormal weight, and a subnormal product; at either end of the scan.
void expect_no_flushing(const Problem &problem, const KernelFunctions &functions) {
    for (const auto &[source, weight] :
         {std::pair(0x1p-130F, 0x1p20F), {0x1p20F, 0x1p-130F}, {0x1p-64F, 0x1p-64F}}) {
        for (const bool is_last : {false, true}) {
            Operands operands = random_operands(problem, Fill::small_integers, 1);
            std::ranges::fill(operands.bias.values, 0.0F);
            std::ranges::fill(operands.source.values, 0.0F);
            std::ranges::fill(operands.weight.values, weight);
            (is_last ? operands.source.values.back() : operands.source.values.front()) = source;
            const Tensor result = KernelCall(problem, functions, operands).fresh_result();
            const Comparison comparison =
                compare(result, Reference(problem, operands), problem->dtype, Tolerance::exact);
            EXPECT_EQ(comparison.failures, 0) << to_text(problem) << ": " << comparison.describe_failure();
            EXPECT_GT(std::ranges::max(result.values), 0) << to_text(problem);
        }
    }
}

// Generates each path of the algorithm for this CPU, and calls `test` with it.
void for_each_dot_kernel(const std::function<void(const Problem &, const LoadAtSizes &)> &test) {
    PlanOptions held;
    held.schedule = Schedule::dot;
    std::vector<Kernel> kernels;
    for (const auto &[name, problem, place] : read_list(source_path("tests/kernels/dot.txt"))) {
        kernels.emplace_back("k_" + name, problem,
                             make_plan(problem, with_dot_products(host_machine()), held));
    }
    GenerationOptions options;
    options.jobs = 2;
    const TemporaryLibrary library(kernels, options);
    for (size_t i = 0; i < kernels.size(); ++i) {
        SCOPED_TRACE(kernels[i].name);
        require_generated(kernels[i], library.generated(i));
        test(kernels[i].problem,
             [&](const Problem &sizes) { return load_kernel(library.path(), kernels[i].name, sizes); });
    }
}

TEST(Dot, KeepsThePromises) {
    for_each_dot_kernel([](const Problem &problem, const LoadAtSizes &load) {
        EXPECT_EQ(check_at_each_size(problem, load, direct_sums).failure, "");
        expect_subnormals_to_be_kept(problem, load(problem));
    });
}

TEST(Dot, AvoidsTheInstructionWhereItWouldFlush) {
    if (tw_cpu_level() != TW_ZEN4) {
        GTEST_SKIP() << "needs a CPU with bf16 dot products, since nothing else flushes subnormals";
    }
    for_each_dot_kernel(
        [](const Problem &problem, const LoadAtSizes &load) { expect_no_flushing(problem, load(problem)); });
}

class DotTarget : public Tool {
protected:
    int status_with_avx512(const std::string &problem) const {
        succeed({"build", problem, "--name", "k", "--target", "x86-64-zen4"});
        return run_c(
                   "#include <stddef.h>\n#include \"k.h\"\nint main(void) { return k(NULL, NULL, NULL, "
                   "NULL); }\n",
                   {"-lk"}, {"env", "TILEWRIGHT_MAX_ISA=avx512"})
            .exit_status;
    }

    const std::string layer = "conv input=1x64x8x8 weight=64x64x1x1 layout=channels_last";
};

TEST_F(DotTarget, UsesTheInstruction) {
    succeed({"build", layer + " dtype=bf16", "--name", "k", "--target", "x86-64-zen4", "--emit", "asm"});
    EXPECT_TRUE(contains(read_file(path("k.s")), "vdpbf16ps"));
}

TEST_F(DotTarget, OnlyDotProductsNeedAZen4) {
    if (!tw_level_includes(tw_cpu_level(), TW_AVX512)) {
        GTEST_SKIP() << "needs AVX-512, without which both kernels are refused alike";
    }
    EXPECT_EQ(status_with_avx512(layer), TW_NULL_ARGUMENT);
    EXPECT_EQ(status_with_avx512(layer + " dtype=bf16"), TW_UNSUPPORTED_CPU);
}

}  // namespace
}  // namespace tilewright
