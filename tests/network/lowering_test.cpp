#include <algorithm>
#include <random>

#include "network/passes.h"
#include "network/program.h"
#include "network/reader.h"
#include "problem/formula_walk.h"
#include "problem/text.h"
#include "tests/fixtures.h"

namespace tilewright::network {
namespace {

Program lowered(const std::string &text, const Precision &precision = {}) {
    Graph graph = parse_network(text, {{"w", {{4, 4, 1, 1}, std::vector<float>(16, 2)}}}, "");
    graph.precision = precision;
    return compile(graph);
}

// The lines compute y from x, which is 1x4x6x6.
std::vector<std::string> calls_of(const std::string &lines) {
    std::vector<std::string> texts;
    for (const Call &call :
         lowered("tilewright network 1\nx = input shape=1x4x6x6\nw = weight shape=4x4x1x1\n" + lines +
                 "\noutput y")
             .calls) {
        texts.push_back(to_text(call.problem));
    }
    return texts;
}

using Texts = std::vector<std::string>;

TEST(NetworkPasses, AWeightThatManyLayersShareIsStoredOnce) {
    const Program program = lowered(
        "tilewright network 1\nx = input shape=3x4\nw = weight shape=4x4x1x1\nm = reshape(w) shape=4x4\n"
        "a = linear(x, m)\nb = linear(a, m)\ny = linear(b, m)\noutput y");
    EXPECT_EQ(program.calls.size(), 3U);
    EXPECT_EQ(program.weight_bytes(), 64);
}

TEST(NetworkPacking, StepsShareAPackingOnlyIfTheyShareTheirKernelAndTheirWeights) {
    const Weights weights = {{"v", {{4, 4, 1}, std::vector<float>(16, 2)}},
                             {"w", {{4, 4, 1}, std::vector<float>(16, 2)}}};
    const Program program = compile(parse_network(
        "tilewright network 1\nx = input shape=3x4x1\nv = weight shape=4x4x1\nw = weight shape=4x4x1\n"
        "a = conv(x, w)\nb = conv(a, v)\nc = conv(b, w)\nd = conv_grad_input(c, w) input=3x4x1\noutput d",
        weights, ""));
    std::vector<std::optional<size_t>> packings(program.calls.size());
    std::ranges::transform(program.calls, packings.begin(), &Call::packing);
    EXPECT_EQ(packings, (std::vector<std::optional<size_t>>{0, 1, 0, 2}));
    EXPECT_EQ(program.packings, (std::vector<size_t>{0, 1, 3}));
}

TEST(NetworkPasses, WhatIsUnusedRepeatedOrIdleCostsNothing) {
    EXPECT_EQ(calls_of("a = exp(x)\nb = exp(x)\nc = mul(b, 1)\nunused = log(x)\ny = add(a, c)"),
              Texts{"elementwise input=1x4x6x6 steps=exp,add(_)"});
}

TEST(NetworkPasses, WhatExportersSpellOutIsRecognised) {
    EXPECT_EQ(calls_of("a = div(x, 1.4142135)\nb = erf(a)\nc = add(b, 1)\nd = mul(x, c)\ny = mul(d, 0.5)"),
              Texts{"elementwise input=1x4x6x6 steps=gelu"});
    EXPECT_TRUE(
        contains(calls_of("a = pow(x, 2)\nb = reduce(a) kind=mean axes=1\nc = add(b, 0.25)\nd = sqrt(c)\n"
                          "y = div(x, d)")[0],
                 "kind=inverse_rms epsilon=0.25"));
    EXPECT_TRUE(contains(calls_of("a = reshape(x) shape=1x2x72\nb = group_norm(a) groups=2\n"
                                  "y = reshape(b) shape=1x4x6x6")[0],
                         "reduce input=1x2x2x36"));
}

TEST(NetworkPasses, ALayerNormIsRecognisedOnlyIfBothMeansHaveTheSameAxes) {
    const auto statistics_of = [](const std::string &first_axes) {
        return joined(
            calls_of("v = reshape(w) shape=4x4\nt = transpose(x) order=0,2,3,1\nz = linear(t, v)\n"
                     "m = reduce(z) kind=mean axes=" +
                     first_axes +
                     "\ns = sub(z, m)\na = pow(s, 2)\nb = reduce(a) kind=mean axes=3\n"
                     "c = add(b, 0.25)\nd = sqrt(c)\ny = div(s, d)"));
    };
    EXPECT_TRUE(contains(statistics_of("3"), "kind=moments epsilon=0.25"));
    EXPECT_TRUE(contains(statistics_of("2"), "kind=inverse_rms epsilon=0.25"));
}

// Gives the calls between the first and the last, which only change the layout.
Texts inner_calls_of(const std::string &lines) {
    const Texts calls = calls_of(lines);
    return {calls.begin() + 1, calls.end() - 1};
}

TEST(NetworkPasses, ANormBetweenConvolutionsCostsNoPassOfItsOwn) {
    const Texts calls =
        inner_calls_of("a = conv(x, w)\nb = group_norm(a) groups=2\nc = relu(b)\ny = conv(c, w)");
    ASSERT_EQ(calls.size(), 2U);
    EXPECT_TRUE(contains(calls[0], "moments=2"));
    EXPECT_TRUE(contains(calls[1], "input_steps=sub(channel),mul(channel),relu"));
}

TEST(NetworkPasses, AnUpsamplingIsFusedOnlyIfEveryReaderCanDoWithoutIt) {
    const std::string upsampled =
        "a = conv(x, w)\nb = resize(a) map=same,same,nearest(12,1,0,2),nearest(12,1,0,2)\n";
    const Texts calls = inner_calls_of(upsampled + "y = conv(b, w)");
    ASSERT_EQ(calls.size(), 2U);
    EXPECT_TRUE(contains(calls[1], "upsample=2"));
    for (const std::string &call : calls_of(upsampled + "c = conv(b, w)\ny = add(b, c)")) {
        EXPECT_FALSE(contains(call, "upsample"));
    }
}

TEST(NetworkLayouts, ViewsAndConcatenationsMoveNothing) {
    EXPECT_EQ(
        calls_of(
            "a = slice(x) axis=1 start=3 count=2 step=-2\nb = exp(a)\nc = neg(x)\ny = concat(b, c) axis=1"),
        (Texts{"elementwise input=1x2x6x6 input_strides=0,-72,6,1 steps=exp",
               "elementwise input=1x4x6x6 steps=neg"}));
}

TEST(NetworkLayouts, AnOperandHasStridesOnlyWhereNoKindDescribesIt) {
    EXPECT_EQ(calls_of("c = input shape=4x1x1\nr = input shape=6\na = add(x, c)\ny = mul(a, r)"),
              Texts{"elementwise input=1x4x6x6 steps=add(channel),mul(strides[0,0,0,1])"});
}

TEST(NetworkLayouts, AConvolutionAddsItsResidualAndWritesIntoAConcatenation) {
    const Texts calls = calls_of(
        "a = conv(x, w)\nb = conv(a, w)\nc = add(a, b)\nd = tanh(c)\n"
        "e = concat(a, d) axis=1\ny = reduce(e) kind=max axes=1");
    const std::string fused = "steps=add(full,_),tanh input_within=8 output_within=8";
    EXPECT_EQ(std::ranges::count_if(
                  calls, [&](const std::string &call) { return call.find(fused) != std::string::npos; }),
              1);
}

TEST(NetworkLayouts, AConvolutionsOperandMayHaveAnotherFormulaForTheSameExtent) {
    const Texts calls = calls_of(
        "n = size typical=6\nr = input shape=1x4x{n}x6\na = relu(x)\ny = conv(a, w, r) steps=add(full)");
    EXPECT_EQ(std::ranges::count_if(calls,
                                    [](const std::string &call) {
                                        return call.find("input_steps=relu steps=add(full)") !=
                                               std::string::npos;
                                    }),
              1);
}

TEST(NetworkLayouts, OnlyTheLastConvolutionLeavesItsResultUnrounded) {
    const Program program = lowered(
        "tilewright network 1\nx = input shape=1x4x1x1\nw = weight shape=4x4x1x1\na = conv(x, w)\n"
        "y = conv(a, w)\noutput y",
        {.dtype = DataType::bf16});
    std::vector<DataType> types(program.calls.size());
    std::ranges::transform(program.calls, types.begin(),
                           [](const Call &call) { return call.problem->result_type(); });
    EXPECT_EQ(types, (std::vector{DataType::bf16, DataType::bf16, DataType::f32}));
}

TEST(NetworkLayouts, AShuffleBetweenConvolutionsIsOneCopy) {
    const Texts calls = calls_of(
        "a = conv(x, w)\nb = reshape(a) shape=1x2x2x6x6\nc = transpose(b) order=0,2,1,3,4\n"
        "d = reshape(c) shape=1x4x6x6\ny = conv(d, w)");
    ASSERT_EQ(calls.size(), 5U);
    EXPECT_TRUE(contains(calls[2], "elementwise input=1x2x2x6x6"));
}

TEST(NetworkLayouts, APointwiseConvolutionOfOpenExtentsRunsAlongOneRow) {
    const Program program = lowered(
        "tilewright network 1\nh = size typical=5\nx = input shape=1x4x{h}x3\nw = weight shape=4x4x1x1\ny = "
        "conv(x, w)\noutput y");
    EXPECT_EQ(
        std::ranges::count_if(program.calls,
                              [](const Call &call) {
                                  return to_text(call.problem).starts_with("conv input=1x4x?15 weight=4x4x1");
                              }),
        1);
}

TEST(NetworkPlacer, BuffersInUseAtOnceNeverOverlap) {
    std::mt19937 dice(1);
    for (int trial = 0; trial < 200; ++trial) {
        std::vector<Lifetime> buffers(dice() % 40);
        for (Lifetime &buffer : buffers) {
            const int first = static_cast<int>(dice() % 30);
            buffer = {static_cast<int64_t>(dice() % 100), first, first + static_cast<int>(dice() % 8)};
        }
        const std::vector<int64_t> offsets = place(buffers);
        ASSERT_EQ(offsets.size(), buffers.size());
        for (size_t i = 0; i < buffers.size(); ++i) {
            for (size_t j = 0; j < i; ++j) {
                const int64_t end = std::min(offsets[i] + buffers[i].bytes, offsets[j] + buffers[j].bytes);
                EXPECT_FALSE(buffers[i].meets(buffers[j]) && std::max(offsets[i], offsets[j]) < end);
            }
        }
    }
}

TEST(NetworkPlacer, NorDoTheyAtSizesOtherThanTheTypicalOnes) {
    const Program program = lowered(read_file(source_path("tests/data/every_op.network")));
    const std::vector<Lifetime> lifetimes = program.lifetimes();
    for (const Shape &sizes : {Shape{1, 2}, Shape{7, 3}, Shape{1, 99}}) {
        const auto at = [&](Size size) -> int64_t {
            return substituted(size, [&](int64_t i) { return sizes[i]; });
        };
        for (size_t i = 0; i < lifetimes.size(); ++i) {
            for (size_t j = 0; j < i && lifetimes[i].bytes > 0; ++j) {
                const Buffer &a = program.buffers[i];
                const Buffer &b = program.buffers[j];
                EXPECT_LE(at(a.offset + a.bytes), at(program.workspace_bytes));
                EXPECT_TRUE(lifetimes[j].bytes == 0 || !lifetimes[i].meets(lifetimes[j]) ||
                            at(a.offset + a.bytes) <= at(b.offset) || at(b.offset + b.bytes) <= at(a.offset));
            }
        }
    }
}

// The lives are long and the sizes many, so that some buffers pass more gaps than the placer will try.
TEST(NetworkPlacer, ThousandsOfLongLivedBuffersStayApartAndCompact) {
    std::mt19937 dice(1);
    std::vector<Lifetime> buffers(2000);
    for (int step = 0; Lifetime &buffer : buffers) {
        buffer = {static_cast<int64_t>(dice() % 100 + 1), step, step + static_cast<int>(dice() % 2000)};
        ++step;
    }
    const std::vector<int64_t> offsets = place(buffers);
    int overlaps = 0;
    int64_t top = 0;
    for (size_t i = 0; i < buffers.size(); ++i) {
        top = std::max(top, offsets[i] + buffers[i].bytes);
        for (size_t j = 0; j < i; ++j) {
            const bool is_apart =
                offsets[i] + buffers[i].bytes <= offsets[j] || offsets[j] + buffers[j].bytes <= offsets[i];
            overlaps += !is_apart && buffers[i].meets(buffers[j]) ? 1 : 0;
        }
    }
    EXPECT_EQ(overlaps, 0);
    EXPECT_LE(top, peak_live_bytes(buffers) * 5 / 4);
}

// Every tensor on the way down is kept for the way up, as in a U-Net.
TEST(NetworkPlacer, TheFormulasOfOffsetsGrowOnlyAsTheNetworkDoes) {
    constexpr int depth = 300;
    std::string text =
        "tilewright network 1\nn = size typical=8\nx0 = input shape=1x4x{n}x2\nw = weight shape=4x4x1x1\n";
    for (int i = 1; i <= depth; ++i) {
        text += fmt::format("x{} = conv(x{}, w)\n", i, i - 1);
    }
    for (int i = depth + 1; i < 2 * depth; ++i) {
        text += fmt::format("x{} = add(x{}, x{})\n", i, i - 1, 2 * depth - i);
    }
    const Program program = lowered(fmt::format("{}output x{}", text, 2 * depth - 1));
    std::set<const Formula *> formulas;
    for (const Buffer &buffer : program.buffers) {
        visit_formulas(
            buffer.offset, [&](const Formula &one) { return formulas.contains(&one); },
            [&](const Formula &one) { formulas.insert(&one); });
    }
    EXPECT_GE(formulas.size(), depth - 1);
    EXPECT_LE(formulas.size(), 4 * depth);
}

}  // namespace
}  // namespace tilewright::network
