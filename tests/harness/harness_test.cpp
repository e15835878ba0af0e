// The reference against values worked out on paper, and the checker against kernels that are wrong.
#include <cmath>
#include <cstring>

#include "harness/check/check.h"
#include "problem/narrow_float.h"
#include "problem/shapes.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

using Values = std::vector<float>;

Values reference_of(const std::string &text, const Values &source, const Values &weight = {}) {
    const Problem problem = parse_problem(text);
    const Reference reference(
        problem, {{source_shape(problem), source}, {reference_shapes(problem).weight, weight}, {}});
    Values values(element_count(reference.shape()));
    for (size_t i = 0; i < values.size(); ++i) {
        values[i] =
            static_cast<float>(reference.at(unflatten(static_cast<int64_t>(i), reference.shape())).value);
    }
    return values;
}

TEST(Reference, Convolves) {
    EXPECT_EQ(
        reference_of("conv input=1x1x5 weight=1x1x2 stride=2 dilation=2 padding=1", {1, 2, 3, 4, 5}, {1, 10}),
        (Values{20, 42, 4}));
    EXPECT_EQ(reference_of("conv input=1x2x1 weight=4x1x1 groups=2", {1, 10}, {1, 2, 3, 4}),
              (Values{1, 2, 30, 40}));
    EXPECT_EQ(reference_of("conv_transpose input=1x1x2 weight=1x1x3 stride=2 padding=1:0 output_padding=1",
                           {1, 10}, {1, 2, 3}),
              (Values{2, 13, 20, 30, 0}));
    EXPECT_EQ(reference_of("conv_grad_input input=1x2x2 weight=2x2x1 stride=2", {1, 10}, {1, 2, 3, 4}),
              (Values{31, 0, 42, 0}));
}

TEST(Reference, Activates) {
    const auto activated = [](const std::string &name) {
        return reference_of("conv input=1x1x3 weight=1x1x1 activation=" + name, {-2, 1, 7}, {1});
    };
    EXPECT_EQ(activated("relu"), (Values{0, 1, 7}));
    EXPECT_EQ(activated("relu6"), (Values{0, 1, 6}));
    EXPECT_EQ(activated("leaky_relu:0.25"), (Values{-0.5, 1, 7}));
    EXPECT_NEAR(activated("silu")[1], 0.7310586, 1e-7);
}

TEST(Reference, PadsAndCropsAsPyTorchDoes) {
    const auto padded = [](const std::string &keys) {
        return reference_of("pad input=4 " + keys, {1, 2, 3, 4});
    };
    EXPECT_EQ(padded("padding=1:-1 value=9"), (Values{9, 1, 2, 3}));
    EXPECT_EQ(padded("padding=2:1 mode=reflect"), (Values{3, 2, 1, 2, 3, 4, 3}));
    EXPECT_EQ(padded("padding=-2:3 mode=reflect"), (Values{3, 4, 3, 2, 1}));
    EXPECT_EQ(padded("padding=2:1 mode=symmetric"), (Values{2, 1, 1, 2, 3, 4, 4}));
    EXPECT_EQ(padded("padding=2:-3 mode=replicate"), (Values{1, 1, 1}));
    EXPECT_EQ(padded("padding=-1:2 mode=circular"), (Values{2, 3, 4, 2, 3}));
    EXPECT_EQ(reference_of("pad_grad input=3 padding=2:1 mode=reflect", {1, 2, 4, 8, 16, 32}),
              (Values{4, 42, 17}));
}

Norms norms_of(const std::string &text, const Values &source, const Values &weight, const Shape &index) {
    const Problem problem = parse_problem(text);
    const ReferenceShapes shapes = reference_shapes(problem);
    return WindowNorms(problem.get<Convolution>(), {{shapes.source, source}, {shapes.weight, weight}, {}})
        .at(index);
}

TEST(Windows, HoldOnlyWhatReachesAPosition) {
    const auto largest = [](const std::string &text, const Values &source) {
        const Problem problem = parse_problem(text);
        return largest_in_windows(problem.get<Convolution>(), {reference_shapes(problem).source, source})
            .values;
    };
    EXPECT_EQ(largest("conv input=1x1x5 weight=1x1x2 dilation=2", {1, -9, 2, NAN, 3}),
              (Values{2, INFINITY, 3}));
    EXPECT_EQ(largest("conv input=1x4x1 weight=2x2x1 groups=2 padding=1:0", {1, -2, 4, 3}),
              (Values{0, 2, 0, 4}));
    EXPECT_EQ(largest("conv input=1x1x2x2 weight=1x1x1x2 padding=1:0,0 padding_mode=circular", {1, 2, 4, 3}),
              (Values{4, 2, 4}));
    EXPECT_EQ(largest("conv_transpose input=1x1x2 weight=1x1x3 stride=2", {5, -1}), (Values{5, 5, 5, 1, 1}));
}

TEST(Windows, ScaleTheirFiltersNorms) {
    const Norms forward = norms_of("conv input=1x2x1 weight=2x2x1", {1, -2}, {1, 1, 3, -4}, {0, 1, 0});
    EXPECT_EQ(forward.l1, 2 * 7);
    EXPECT_EQ(forward.l2, 2 * 5);
    EXPECT_EQ(norms_of("conv_transpose input=1x2x1 weight=2x2x1", {1, -2}, {1, 3, 1, -4}, {0, 1, 0}).l2,
              2 * 5);
    // The huge input meets only a gradient of zero.
    EXPECT_EQ(
        norms_of("conv_grad_weight input=1x1x4 weight=1x1x2", {3, 1, 2, 1e30}, {1, -2, 0}, {0, 0, 0}).l2, 5);
}

TEST(NarrowFloat, RoundsToNearestEven) {
    EXPECT_EQ(to_bits(1.0, DataType::f16), 0x3c00);
    EXPECT_EQ(round_to(2049, DataType::f16), 2048);
    EXPECT_EQ(round_to(2051, DataType::f16), 2052);
    EXPECT_EQ(to_bits(65519.9, DataType::f16), 0x7bff);
    EXPECT_EQ(to_bits(65520, DataType::f16), 0x7c00);
    EXPECT_EQ(to_bits(-0x1p-24, DataType::f16), 0x8001);
    EXPECT_EQ(round_to(257, DataType::bf16), 256);
    for (const DataType type : {DataType::f16, DataType::bf16}) {
        for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
            const float value = from_bits(bits, type);
            ASSERT_TRUE(std::isnan(value) ? std::isnan(from_bits(to_bits(value, type), type))
                                          : to_bits(value, type) == bits)
                << bits;
        }
    }
}

// A 3-tap f16 convolution in plain C++, into which a test can put a fault.
struct Handwritten {
    static constexpr int width = 4000;
    int taps = 3;
    int outputs = width - 2;
    bool rounds_each_step = false;

    std::string failure() const {
        KernelFunctions functions;
        functions.packed_size = [] { return 64; };
        functions.pack = [](const KernelWeights &given, void *packed, const tw_context *) {
            std::memcpy(packed, given.weight, 3 * sizeof(uint16_t));
            return TW_OK;
        };
        functions.compute = [this](const KernelArguments &arguments, const tw_context *) {
            const auto &[source, packed, result, grad_bias, others] = arguments;
            const auto at = [](const void *tensor, int i) {
                return from_bits(static_cast<const uint16_t *>(tensor)[i], DataType::f16);
            };
            for (int x = 0; x < outputs; ++x) {
                double sum = 0;
                for (int tap = 0; tap < taps; ++tap) {
                    sum = round_to(sum + at(source, x + tap) * at(packed, tap),
                                   rounds_each_step ? DataType::f16 : DataType::f32);
                }
                static_cast<uint16_t *>(result)[x] = static_cast<uint16_t>(to_bits(sum, DataType::f16));
            }
            return TW_OK;
        };
        return check_kernel(parse_problem("conv input=1x1x4000 weight=1x1x3 dtype=f16 math=strict"),
                            functions, direct_sums)
            .failure;
    }
};

TEST(Checker, PassesARightKernel) {
    EXPECT_EQ(Handwritten{}.failure(), "");
}

TEST(Checker, CatchesADroppedTap) {
    EXPECT_TRUE(contains(Handwritten{.taps = 2}.failure(), "elements are wrong"));
}

TEST(Checker, CatchesAnUnwrittenEdge) {
    EXPECT_TRUE(contains(Handwritten{.outputs = Handwritten::width - 3}.failure(),
                         "1 of 3998 elements are wrong; [0, 0, 3997] is"));
}

TEST(Checker, PrintsEveryDigitOfAnInteger) {
    EXPECT_EQ(element_text(-2147483647), "-2147483647");
    EXPECT_EQ(element_text(0.1F), "0.100000001");
}

TEST(Checker, CatchesADoubleRounding) {
    EXPECT_TRUE(contains(Handwritten{.rounds_each_step = true}.failure(), "on normal data"));
}

TEST(CheckerDeathTest, CatchesAnOverrun) {
    EXPECT_EXIT(Handwritten{.outputs = Handwritten::width - 1}.failure(), testing::KilledBySignal(SIGSEGV),
                "");
}

}  // namespace
}  // namespace tilewright
