// The text, the shapes and the operands of elementwise chains, reductions and pools.
#include <fmt/ranges.h>

#include "harness/check/random_problem.h"
#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

using TextPairs = std::vector<std::pair<std::string, std::string>>;

TEST(StreamingText, HasOneCanonicalForm) {
    for (const auto &[text, expected] : TextPairs{
             {"elementwise input=2x3 steps = Add(_, FULL:f32), relu(), sub(1, _2), mul(_0) math=strict",
              "elementwise input=2x3 steps=add(full),relu,sub(1,_),mul(_0)"},
             {"elementwise input=2x3 steps=[where(full:bool, _, -inf)] output_dtype=half",
              "elementwise input=2x3 steps=where(full:bool,_,-inf) output_dtype=f16"},
             {"elementwise input=2x3x4 map=same,nearest(6),linear(8)",
              "elementwise input=2x3x4 map=same,nearest(6,3,0,6),linear(8,8,-4,16)"},
             {"elementwise input=?x3 map=same,same steps=add(strides(?-3, 1):bf16)",
              "elementwise input=?x3 steps=add(strides[?-3,1]:bf16)"},
             {"reduce input=2x3x4 axes=(-1, 0) kind=moments epsilon=1e-5 dtype=bf16 output_dtype=f32",
              "reduce input=2x3x4 axes=0,2 kind=moments epsilon=1e-05 dtype=bf16"},
             {"max_pool input=1x1x9x9 kernel=(3, 3) stride=3 padding=1:1,1 ceil_mode=True",
              "max_pool input=1x1x9x9 kernel=3 padding=1 ceil_mode=true"},
             {"avg_pool input=1x1x9x9 kernel=3,2 stride=1 padding=0:1,0 count_include_pad=0",
              "avg_pool input=1x1x9x9 kernel=3,2 stride=1 padding=0:1,0 count_include_pad=false"},
         }) {
        EXPECT_EQ(to_text(parse_problem(text)), expected);
        EXPECT_EQ(parse_problem(expected), parse_problem(text)) << text;
    }
}

TEST(StreamingText, PrintThenParseIsTheIdentity) {
    Dice dice(1);
    for (int i = 0; i < 2000; ++i) {
        const Problem problem = random_problem(dice, {.has_dynamic_sizes = true, .has_network_steps = true});
        ASSERT_EQ(parse_problem(to_text(problem)), problem) << to_text(problem);
    }
}

TEST(StreamingText, RefusalsNameTheKeyTheValueAndTheRule) {
    for (const auto &[text, expected] : TextPairs{
             {"elementwise input=4 steps=rleu", "steps=rleu: unknown step 'rleu'; did you mean 'relu'?"},
             {"elementwise input=4 steps=add", "add takes 2 arguments"},
             {"elementwise input=4 steps=add(_1)", "step 1 cannot read _1"},
             {"elementwise input=4 steps=add(full", "brackets do not match"},
             {"elementwise input=4 steps=add(1)relu", "is a comma missing?"},
             {"elementwise input=4 steps=add(channel)", "the input has only one axis"},
             {"elementwise input=4 steps=add(strides[1,1])", "each of the input's 1 axes, and has 2"},
             {"elementwise input=4 steps=add(full[1])", "and only it, takes a list"},
             {"elementwise input=4 steps=where(full,full,full),where(full,full,full),where(full,full,full)",
              "too many operands"},
             {"elementwise input=4 input_strides=?", "needs its typical value"},
             {"elementwise input=4x4 output_strides=3,1", "output_strides=3,1: the output's axes overlap"},
             {"elementwise input=4x4 map=gather(2),gather(2)", "only one axis may be gathered"},
             {"elementwise input=4 map=linear(8,1,0,0)", "0 is not between 1 and"},
             {"elementwise input=4 map=linear(8,0,1,half_pixel)", "0 is not between 1 and"},
             {"elementwise input=4 map=nearest(8,2,1,half_pixel)",
              "write nearest(E,a,d,half_pixel,ROUNDING)"},
             {"elementwise input=? map=linear(8)", "give all four numbers"},
             {"elementwise input=65536x65536 input_strides=0,0", "input is too large"},
             {"elementwise input=1x1x1x1x1x1x1x1x1", "more than 8 axes"},
             {"elementwise input=1x1x4 layout=ascend", "convolutions only"},
             {"reduce input=4 kind=sum", "'axes' is missing"},
             {"reduce input=4 axes=1 kind=sum", "axes=1: the input's axes are 0 to 0"},
             {"reduce input=4x4 axes=1,-1 kind=sum", "an axis is repeated"},
             {"reduce input=4x4 axes=0,1 kind=argmax", "along one axis"},
             {"reduce input=4 axes=0 kind=sum epsilon=1", "only moments and inverse_rms"},
             {"lstm input=1x4x12 direction=bidirectional", "must be 8 times the hidden size"},
             {"gru input=1x4x?12", "its last extent must be known"},
             {"rnn input=1x4x3 steps=add(full)", "with no operands"},
             {"rnn input=1x4x3 peepholes=true", "rnn does not take this key"},
             {"grid_sample input=1x1x4x4 size=3", "an extent for each spatial axis"},
             {"resample input=9 axis=1 extent=3 scale=1 divisor=3", "no such axis"},
             {"resample input=9 axis=0 extent=3 scale=1 divisor=99999 antialias=true", "more than 65536"},
             {"max_pool input=1x1x4 kernel=5", "larger than the padded input of 4"},
             {"max_pool input=1x1x4 kernel=2 padding=2", "padding=2: must be smaller than the window"},
             {"max_pool input=1x1x4 kernel=2 stride=0", "stride=0: must be positive"},
             {"max_pool input=1x1x4 kernel=2 count_include_pad=0", "max_pool does not take this key"},
             {"conv input=1x1x4 weight=1x1x3 steps=add(strides[0,0,1])",
              "scalar, channel, image_channel or full"},
             {"conv input=1x1x4 weight=1x1x3 steps=relu layout=ascend",
              "layout=ascend: takes none of the keys that fuse"},
             {"conv input=1x1x4 weight=8x1x3 output_dtype=bf16", "stores its own type, or f32"},
             {"conv input=1x1x4 weight=8x1x3 output_within=7", "output_within=7: must be from 8"},
             {"conv input=1x?x4 weight=8x?x3 input_within=999", "needs the tensor's channels to be known"},
             {"conv_grad_input input=1x1x4 weight=1x1x3 steps=relu", "does not take this key"},
             {"conv input=1x1x4 weight=1x1x3 dtype=i32", "conv takes f32, f16, bf16, u8 or i8"},
         }) {
        EXPECT_TRUE(contains(refusal_of([&text = text] { parse_problem(text); }), expected)) << text;
    }
}

TEST(StreamingShapes, OfPoolsAreThoseOfPyTorch) {
    for (const auto &[text, expected] : TextPairs{
             {"max_pool input=1x64x112x112 kernel=3 stride=2 padding=1", "1x64x56x56"},
             {"max_pool input=1x1x112 kernel=3 stride=2 ceil_mode=true", "1x1x56"},
             {"max_pool input=1x1x5 kernel=2 padding=1 ceil_mode=true", "1x1x3"},
             {"avg_pool input=1x1x2 kernel=3 ceil_mode=true", "1x1x1"},
             {"max_pool input=1x1x9 kernel=3 stride=1 dilation=3", "1x1x3"},
         }) {
        EXPECT_EQ(shape_text(output_shape(parse_problem(text))), expected) << text;
    }
}

TEST(Operands, AreListedInTheOrderOfTheCFunction) {
    for (const auto &[text, expected] : TextPairs{
             {"conv input=1x2x5 weight=4x2x3", "input 10, packed 0, output 12 written"},
             {"conv_grad_weight input=1x2x5 weight=4x2x3",
              "input 10, grad_output 12, grad_weight 24 written, grad_bias 0 written"},
             {"elementwise input=2x3x4 input_strides=0,-10,2 map=same,same,gather(5) "
              "steps=mul(channel),add(full) output_strides=100,5,1",
              "input 27, indices 5, operand_1 3, operand_2 30, output 115 written"},
             {"conv input=1x2x5 weight=4x2x3 steps=add(full) input_within=3 output_within=6 "
              "layout=channels_last",
              "input 14, packed 0, operand_1 12, output 16 written"},
             {"reduce input=2x3 axes=1 kind=softmax", "input 6, output 2 written, second_output 2 written"},
         }) {
        std::vector<std::string> words;
        for (const Operand &operand : parse_problem(text)->operands()) {
            words.push_back(fmt::format("{} {}{}", operand.name, operand.elements,
                                        operand.is_written() ? " written" : ""));
        }
        EXPECT_EQ(fmt::to_string(fmt::join(words, ", ")), expected);
    }
}

TEST(StreamingShapes, HaveAFieldForEachQuestionMarkInTheOrderOfTheText) {
    std::vector<std::string> fields;
    for (const ShapeField &field : shape_fields(
             parse_problem("elementwise input=?2x3x?4 input_strides=?12,?4,1 map=same,same,nearest(?8,1,0,2) "
                           "steps=add(channel),add(strides[0,?8,1]) output_strides=?24,8,1"))) {
        fields.push_back(fmt::format("{}={}", field.name, field.value));
    }
    EXPECT_EQ(fmt::to_string(fmt::join(fields, " ")),
              "batch=2 width=4 input_stride_0=12 input_stride_1=4 output_extent_2=8 operand_2_stride_1=8 "
              "output_stride_0=24");
}

}  // namespace
}  // namespace tilewright
