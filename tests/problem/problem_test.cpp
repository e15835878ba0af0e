#include "harness/check/random_problem.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

std::string canonical(const std::string &text) {
    return to_text(parse_problem(text));
}

TEST(Text, PrintThenParseIsTheIdentity) {
    Dice random(1);
    for (int i = 0; i < 5000; ++i) {
        const Problem problem = random_problem(random, {.extent = 500, .has_dynamic_sizes = true});
        ASSERT_EQ(parse_problem(to_text(problem)), problem) << to_text(problem);
    }
}

TEST(Text, AcceptsWhatPeopleType) {
    for (const char *text : {
             "conv input=1,64,56,56 weight=8,64,3,3 stride=2,2 bias=true dtype=float16",
             "conv input=(1, 64, 56, 56) weight=[8, 64, 3, 3] stride=(2, 2) bias=True dtype=fp16",
             "CONV INPUT=1X64X56X56 Weight=8X64X3X3 STRIDE=2 BIAS=TRUE DTYPE=F16",
             "\xef\xbb\xbf\tconv\tinput = 1 x 64 x 56 x 56\tweight=8x64x3x3  stride=+2 bias=1 dtype=half\r\n",
             "conv dtype='f16', bias=True, stride=(2,), padding=\"valid\", input=1×64×56×56,weight=8x64x3x3",
         }) {
        EXPECT_EQ(canonical(text), "conv input=1x64x56x56 weight=8x64x3x3 stride=2 bias=true dtype=f16")
            << text;
    }
}

TEST(Text, HasOneCanonicalForm) {
    for (const auto &[text, expected] : std::vector<std::pair<std::string, std::string>>{
             {"conv input=1x1x9x9 weight=1x1x4x3 dilation=1,2 padding=same",
              "conv input=1x1x9x9 weight=1x1x4x3 padding=1:2,2 dilation=1,2"},
             {"conv input=1x1x9 weight=1x1x3 bias=f32", "conv input=1x1x9 weight=1x1x3 bias=true"},
             {"conv_grad_input input=1x1x9 weight=1x1x3 bias=true dtype=bfloat16",
              "conv_grad_input input=1x1x9 weight=1x1x3 dtype=bf16"},
             {"pad input=2x3x4 padding=0,1:1,2:0 mode=edge", "pad input=2x3x4 padding=1,2:0 mode=replicate"},
             {"pad_grad input=4 padding=1 mode=wrap value=3 math=strict",
              "pad_grad input=4 padding=1 mode=circular"},
         }) {
        EXPECT_EQ(canonical(text), expected);
    }
}

TEST(Text, RefusalsNameTheKeyTheValueAndTheRule) {
    for (const auto &[text, expected] : std::vector<std::pair<std::string, std::string>>{
             {"", "starts with its op"},
             {"cnv input=1x1x4", "unknown op 'cnv'; did you mean 'conv'?"},
             {"conv weight=1x1x3", "'input' is missing"},
             {"conv input=1x1x4", "'weight' is missing"},
             {"conv input=1x1x4 weight=1x1x3 strides=2", "unknown key 'strides'; did you mean 'stride'?"},
             {"conv input=1x1x4 weight=1x1x3 stride=1 STRIDE=2", "stride=2: repeated key"},
             {"conv input=1x1x4 weight=1x1x3 stride=", "stride= has no value"},
             {"conv input=1x1x4 weight=1x1x3 stride=1.5", "stride=1.5: '1.5' is not a whole number"},
             {"conv input=1x1x4x4 weight=1x1x3x3 stride=1,1,1", "stride=1,1,1: 3 values for 2 spatial axes"},
             {"conv input=1x1x4 weight=1x1x3 dtype=f64", "dtype=f64: unknown value"},
             {"conv input=1x0x4 weight=1x1x3", "input=1x0x4: must be positive"},
             {"conv input=1x1x4 weight=1x1x-3", "weight=1x1x-3: must be positive"},
             {"conv input=1x1x4 weight=1x1x3 padding=-1", "padding=-1: must not be negative"},
             {"conv input=1x4x4 weight=1x3x3", "weight=1x3x3: its second axis must be 4"},
             {"conv input=1x4x4 weight=6x1x3 groups=3", "groups=3: does not divide the input's 4 channels"},
             {"conv input=1x4x4 weight=3x2x3 groups=2",
              "groups=2: does not divide the weight's 3 output channels"},
             {"conv input=1x1x4 weight=1x1x3 dilation=2",
              "spans 5 with its dilation, which is larger than the padded input of 4"},
             {"conv input=1x1x9 weight=1x1x3 stride=2 padding=same", "padding=same: needs a stride of 1"},
             {"conv input=1x1x4 weight=1x1x3 output_padding=1",
              "output_padding=1: conv does not take this key"},
             {"conv input=1x1x4 weight=1x1x3 mode=reflect", "did you mean 'padding_mode'?"},
             {"conv input=1x1x4 weight=1x1x3 math=hf32 dtype=f16", "math=hf32: needs dtype=f32"},
             {"conv input=65536x65536x65536x65536x65536 weight=1x65536x1x1x1", "too large"},
             {"conv input=1x1x?0 weight=1x1x1", "input=1x1x0: must be positive"},
             {"conv input=1x1x??4 weight=1x1x1", "not a whole number"},
             {"conv input=1x1x9 weight=1x1x? padding=same", "needs a known kernel size"},
             {"conv input=?x1x65536x65536 weight=1x1x1x1", "at most 2147483647 elements"},
             {"conv input=1x1x99999999999999999999 weight=1x1x1", "too large"},
             {"conv_transpose input=1x1x100000 weight=1x1x3 stride=100000", "too large"},
             {"conv_transpose input=1x1x4 weight=1x1x3 stride=2 output_padding=2",
              "output_padding=2: must be smaller"},
             {"conv_transpose input=1x1x2 weight=1x1x1 padding=1", "padding=1: leaves an output extent of 0"},
             {"conv_transpose input=1x1x4 weight=1x1x3 padding=same", "needs explicit padding"},
             {"conv_transpose input=1x1x4 weight=1x1x3 padding_mode=reflect",
              "padding_mode=reflect: conv_transpose pads with zeros"},
             {"conv_grad_input input=1x1x4 weight=1x1x3 activation=relu",
              "activation=relu: a gradient takes no activation"},
             {"conv input=1x1x4 weight=1x1x3 activation=leaky_relu", "takes a slope"},
             {"pad input=4 padding=4 mode=reflect",
              "padding=4: a reflect pad must be smaller than its axis, which is 4"},
             {"pad input=4 padding=5 mode=symmetric", "no wider than its axis"},
             {"pad input=4 padding=-2:3 mode=circular", "which is 2 after cropping"},
             {"pad input=4 padding=-2", "crops away a whole axis"},
             {"pad input=4 padding=1,1", "2 entries for 1 axes"},
             {"pad input=4 padding=1 mode=reflect value=1", "value=1: only mode=constant"},
             {"pad input=4 value=70000 dtype=f16", "value=70000: overflows f16"},
             {"pad input=4x4 layout=channels_last", "needs 3 or more axes"},
             {"pad input=4 stride=2", "stride=2: pad does not take this key"},
             {"pad input=4 mode=\x1b[2J", "\\x1b"},
         }) {
        EXPECT_TRUE(contains(refusal_of([&text = text] { parse_problem(text); }), expected)) << text;
    }
}

TEST(Text, RefusesTheAwkwardProblemsThatHaveNoMeaning) {
    int refused = 0;
    for (const nlohmann::json &line : read_vectors("awkward.jsonl")) {
        if (line["expect"] == "refuse") {
            EXPECT_NE(refusal_of([&] { parse_problem(line["problem"].get<std::string>()); }), "accepted")
                << line;
            ++refused;
        }
    }
    EXPECT_EQ(refused, 7);
}

TEST(Shapes, AreThoseOfPyTorch) {
    const auto output = [](const char *text) { return shape_text(output_shape(parse_problem(text))); };
    EXPECT_EQ(output("conv input=1x3x224x224 weight=64x3x7x7 stride=2 padding=3"), "1x64x112x112");
    EXPECT_EQ(
        output("conv_transpose input=1x4x3x3 weight=4x3x3x5 stride=2,1 padding=4,2 dilation=3,1 groups=2"),
        "1x6x3x3");
    EXPECT_EQ(output("pad input=2x5x6 padding=3:4,1:-2"), "2x12x5");
}

TEST(List, ReadsFilesAsEditorsSaveThem) {
    const auto entries = parse_list(
        "\xef\xbb\xbf# note\r\n\r\n\tFirst :\tpad input=4 padding=1:2 # why\r\nb: pad input=5\rc: pad "
        "input=6",
        "f");
    ASSERT_EQ(entries.size(), 3);
    EXPECT_EQ(entries[0].name, "First");
    EXPECT_EQ(to_text(entries[0].problem), "pad input=4 padding=1:2");
    EXPECT_EQ(entries[2].place, "f:5");
}

TEST(List, RefusalsGiveTheLine) {
    const auto refusal = [](const std::string &text) { return refusal_of([&] { parse_list(text, "f"); }); };
    EXPECT_TRUE(contains(refusal("a: pad input=4\n\nb: pad input=0"), "f:3: input=0"));
    EXPECT_TRUE(
        contains(refusal("a: pad input=4\na: pad input=4"), "f:2: the name 'a' is already used on line 1"));
    EXPECT_TRUE(contains(refusal("pad input=4 padding=1:2"), "f:1: the line has no name"));
    EXPECT_TRUE(contains(refusal("x(){}: pad input=4"), "f:1: the name 'x(){}' is not a C identifier"));
    EXPECT_TRUE(contains(refusal("# nothing\n"), "holds no problem"));
    EXPECT_TRUE(contains(refusal(std::string("\xff\xfe"
                                             "a\0:\0",
                                             6)),
                         "UTF-16"));
}

}  // namespace
}  // namespace tilewright
