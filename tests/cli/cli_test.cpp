// The tool, run as a user runs it.
#include "tests/tool.h"

namespace tilewright {
namespace {

TEST_F(Tool, ListsBothPassesOfAGradientWithABorder) {
    succeed({"build", "conv_grad_input input=1x2x9 weight=2x2x3 padding=1 padding_mode=reflect math=strict",
             "--name", "k", "--emit", "stmt"});
    const std::string listing = read_file(path("k.stmt"));
    EXPECT_NE(listing.find("module name="), listing.rfind("module name="));
}

TEST_F(Tool, BuildsLibrariesThatLinkTogetherFromC99) {
    succeed({"build", tiny, "--name", "one", "-o", "out", "--emit", "stmt,asm"});
    succeed({"build", "pad", "input=2", "padding=1", "value=7", "--name", "two", "-o", "out", "--shared"});
    succeed({"build", "pad input=2 padding=1", "--name", "three", "-o", "out"});
    EXPECT_EQ(files(), (Arguments{"out", "out/libone.a", "out/libthree.a", "out/libtwo.so", "out/one.h",
                                  "out/one.s", "out/one.stmt", "out/three.h", "out/two.h"}));
    EXPECT_TRUE(contains(read_file(path("out/one.h")), tiny));

    write_file(path("main.c"), R"(#include "one.h"
#include "two.h"
#include "three.h"
int main(void) {
    float in[two_INPUT_ELEMENTS] = {1, 2}, out[two_OUTPUT_ELEMENTS];
    return three(in, out, NULL) || two(in, out, NULL) || out[0] != 7 || out[2] != 2 || one_packed_size() == 0;
}
)");
    const Outcome compiled =
        run({"cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "main.c", "-Iout", "-Lout",
             "-lone", "-ltwo", "-lthree", "-lpthread", "-lm", "-Wl,-rpath,$ORIGIN/out"});
    ASSERT_TRUE(compiled.succeeded()) << compiled.text;
    EXPECT_TRUE(run({"./a.out"}).succeeded());
    EXPECT_EQ(run({"nm", "-gj", "--defined-only", "out/libone.a"}).text,
              "one\none_pack\none_packed_size\none_status_text\n");
    EXPECT_EQ(run({"nm", "-Dj", "--defined-only", "out/libtwo.so"}).text, "two\ntwo_status_text\n");
}

TEST_F(Tool, GivesTheSameBytesInAnyFolder) {
    const std::string awkward_folder = "-b $(touch x); `touch y` '\"@";
    succeed({"build", tiny, "--name", "k", "-o", "a"});
    succeed({"build", tiny, "--name", "k", "--output=" + awkward_folder});
    EXPECT_EQ(files().size(), 6);
    EXPECT_TRUE(read_file(path("a/libk.a")) == read_file(path(awkward_folder) / "libk.a"));
}

TEST_F(Tool, ChecksAndRebuildsAList) {
    write_file(path("l.txt"), "a: pad input=4 padding=1 # */ #include <x>\nb: pad_grad input=4 padding=1\n");
    EXPECT_TRUE(contains(succeed({"check", "--list", "l.txt", "--time"}), "2 passed, 0 failed"));
    const Arguments build = {"build", "--list", "l.txt", "--name", "net", "--cache", "work"};
    succeed(build);
    EXPECT_TRUE(
        contains(read_file(path("net.h")),
                 "tw_status net_b(const float *grad_output, float *grad_input, const tw_context *context);"));
    EXPECT_FALSE(contains(read_file(path("net.h")), "<x>"));
    write_file(path("l.txt"), "a: pad input=4 padding=1\nb: pad_grad input=5 padding=1\n");
    EXPECT_TRUE(contains(succeed(build), "2 kernels, 1 from the cache"));
}

TEST_F(Tool, RefusesBadInputAndLeavesNothing) {
    write_file(path("bad.txt"), "a: pad input=4\nb: pad input=0\n");
    write_file(path("clash.txt"), std::string("a: ") + tiny + "\na_pack: pad input=4\n");
    fs::create_directories(path("taken/libk.a"));
    const auto build = [](const std::string &name, const std::string &folder = "new/out") {
        return Arguments{"build", tiny, "--name", name, "-o", folder};
    };
    expect_refusal({"build", "conv input=1x0x4 weight=1x1x1", "--name", "k", "-o", "new"}, "input=1x0x4");
    expect_refusal({"build", "--list", "bad.txt", "--name", "k", "-o", "new"}, "bad.txt:2: input=0");
    expect_refusal({"build", "--list", "clash.txt", "--name", "k", "-o", "new"},
                   "clash.txt:2: the kernels 'k_a' and 'k_a_pack'");
    expect_refusal({"check", "--list", "missing.txt"}, "cannot read missing.txt");
    expect_refusal(build("my-kernel"), "not a C identifier");
    expect_refusal(build("a\nb"), "not a C identifier");
    expect_refusal(build("int"), "reserved");
    expect_refusal(build("tw_call"), "reserved");
    expect_refusal(build("free"), "belongs to the C library");
    expect_refusal(build("k", "bad.txt/out"), "cannot write to the folder bad.txt/out");
    expect_refusal(build("k", "/proc/out"), "cannot write to the folder /proc/out");
    expect_refusal(build("k", "taken"), "it is a folder");
    expect_refusal({"build", tiny}, "--name is required");
    expect_refusal({"build", tiny, "--name", "k", "--emit", "stmts"}, "did you mean 'stmt'?");
    expect_refusal({"plan", tiny, "--schedule", "niave"}, "did you mean 'naive'?");
    expect_refusal({"plan", tiny, "--machine", "ascend910c"}, "unknown machine");
    expect_refusal({"plan", tiny, "--cores", "0"}, "--cores");
    for (const std::string verb : {"build", "plan", "check", "compare", "tune", "profile", "run"}) {
        expect_refusal({verb, "--model", "m.onnx", "--dtyep", "bf16"},
                       verb + " has no flag '--dtyep'; did you mean '--dtype'?");
    }
    expect_refusal({"run", "--modle=m.onnx", "-i", "a", "-i", "b"}, "'--modle'; did you mean '--model'?");
    expect_refusal({"plan", "-model", "m.onnx"}, "'-model'; did you mean '--model'?");
    expect_refusal({"fit", "--plnas", "3"}, "did you mean '--plans'?");
    expect_refusal({"convert", "a", "--form", "ascend", "b"}, "did you mean '--from'?");
    expect_refusal({"cache", "-x"}, "cache has no flag '-x'; expected --help, --clear or --cache");
    expect_refusal({"--verison"}, "did you mean '--version'?");
    write_file(path("own.txt"), "status_text: pad input=4");
    expect_refusal({"build", "--list", "own.txt", "--name", "k"}, "'k_status_text' belongs to the library");
    expect_refusal({"plan"}, "give either a problem");
    expect_refusal({"biuld"}, "did you mean 'build'?");
}

TEST_F(Tool, SaysWhenThereIsNoLinker) {
    const Outcome outcome =
        tool({"build", tiny, "--name", "k", "-o", "out"}, "PATH=" + path("empty").string());
    EXPECT_EQ(outcome.exit_status, 1);
    EXPECT_TRUE(contains(outcome.text, "needs the system's linker"));
    EXPECT_TRUE(files().empty());
}

TEST_F(Tool, ExplainsAPlan) {
    const std::string layer = "conv_grad_input input=1x64x56x56 weight=64x64x3x3 dtype=f16";
    EXPECT_TRUE(contains(succeed({"plan", layer}), "transform the source panel"));
    for (const std::string machine : {"host", "ascend910b"}) {
        const std::string text = succeed({"plan", layer, "math=strict", "--machine", machine});
        for (const char *part :
             {"task", "panel", "block", "tile", "L1", "%", "stage the source panel", "multiply"}) {
            EXPECT_TRUE(contains(text, part));
        }
    }
    EXPECT_TRUE(contains(succeed({"run", "--help"}), "--expect"));
}

TEST_F(Tool, PlansForAChip) {
    const auto ascend = [&](Arguments arguments) {
        arguments.insert(arguments.begin(), {"plan", "--json"});
        return nlohmann::json::parse(succeed(arguments)).at("ascend");
    };
    const std::string gradient = "conv_grad_input input=1x512x5x32x32 weight=512x512x1x1x1 dtype=f16";
    EXPECT_EQ(ascend({gradient, "--machine", "ascend910b"})["single_core_m"], 1024);
    EXPECT_EQ(ascend({gradient, "--machine", "ascend910b", "--cores", "24"})["single_core_m"], 256);
    write_file(path("m.json"), R"({"kind": "ascend", "l0c_bytes": 65536})");
    EXPECT_EQ(ascend({gradient, "--machine", "m.json"})["base_m"], 128);

    const std::string layer = "conv input=1x16x8x8 weight=16x16x3x3 dtype=f16";
    EXPECT_EQ(
        ascend({layer, "--machine", "ascend910", "--tiles", "4,16,16,16,16", "--bypass", "0"})["bypass"], 0);
    EXPECT_EQ(ascend({layer, "--schedule", "table", "--bypass"})["bypass"], 1);

    const std::string pad = "pad_grad input=1x1x9x9x9 mode=reflect";
    const nlohmann::json contiguous = ascend({pad, "-m", "ascend910b", "--paddings", "0,0,0,0,1,2,3,4,5,6"});
    EXPECT_EQ(contiguous["grad_output"], "1x1x12x16x20");
    EXPECT_EQ(ascend({pad, "-m", "ascend910b", "--paddings", "0,0,1,3,5,0,0,2,4,6", "--paddings-contiguous",
                      "false"}),
              contiguous);
    EXPECT_EQ(ascend({pad + " padding=1", "-m", "ascend910b", "--pad-flag", "false"})["unit"], "aicpu");
}

TEST_F(Tool, AChipsRulesComeFirstButDoNotBindTheCpu) {
    expect_refusal({"plan", "conv_grad_input input=1x3x8 weight=4x2x3 groups=2", "--machine", "ascend910b"},
                   "(Ascend rule groups)");
    const std::string grouped_f32 = "conv input=1x4x8 weight=4x2x3 groups=2";
    expect_refusal({"plan", grouped_f32, "--machine", "ascend910b"}, "(Ascend rule groups)");
    succeed({"check", grouped_f32, "--schedule", "ascend"});
}

TEST_F(Tool, RunsOnFiles) {
    save("x.npy", {{1, 2, 3}, {1, 2, 3, 10, 20, 30}});
    save("w.bin", {{2, 2, 1}, {1, 1, 1, -1}});
    save("b.npy", {{2}, {0.5, 0}});
    save("right.npy", {{1, 2, 3}, {11.5, 22.5, 33.5, -9, -18, -27}});
    save("wrong.bin", {{1, 2, 3}, {11.6F, 22.5, 33.5, -9, -18, -20}});
    const auto with = [](const Arguments &more) {
        Arguments arguments = {"run", tiny, "--input", "x.npy", "--weight", "w.bin"};
        arguments.insert(arguments.end(), more.begin(), more.end());
        return arguments;
    };
    EXPECT_TRUE(contains(succeed(with({"--bias", "b.npy", "-o", "y.npy", "--expect", "right.npy"})),
                         "all 6 elements equal"));
    EXPECT_EQ(read_file(path("y.npy")), read_file(path("right.npy")));

    const Outcome wrong = tool(with({"--bias", "b.npy", "--expect", "wrong.bin"}));
    EXPECT_EQ(wrong.exit_status, 1);
    EXPECT_TRUE(contains(wrong.text, "worst element [0, 1, 2]: -27 here, -20 expected"));
    expect_refusal(with({"-o", "z.npy"}), "--bias FILE is required");
    expect_refusal(with({"--bias", "x.npy", "-o", "z.npy"}), "has the shape 1x2x3, but 2 is expected");
}

TEST_F(Tool, RunsAWeightGradientOnFiles) {
    save("x.npy", {{1, 1, 3}, {1, 2, 3}});
    save("dy.npy", {{1, 1, 2}, {10, 100}});
    save("dw.npy", {{1, 1, 2}, {210, 320}});
    save("db.npy", {{1}, {110}});
    const std::string problem = "conv_grad_weight input=1x1x3 weight=1x1x2 bias=true";
    succeed(
        {"run", problem, "-i", "x.npy", "--grad-output", "dy.npy", "-o", "w.npy", "--grad-bias", "b.npy"});
    EXPECT_EQ(read_file(path("w.npy")), read_file(path("dw.npy")));
    EXPECT_EQ(read_file(path("b.npy")), read_file(path("db.npy")));
    expect_refusal({"run", problem, "-i", "x.npy", "-o", "z.npy"}, "--grad-output FILE is required");
}

TEST_F(Tool, ConvertsToAndFromTheAscendLayouts) {
    const std::string keys = "conv input=1x10x4x4 weight=6x5x3x3 groups=2 math=strict";
    save("x.npy", random_tensor({1, 10, 4, 4}, DataType::f32, Fill::small_integers, 1));
    save("w.npy", random_tensor({6, 5, 3, 3}, DataType::f32, Fill::small_integers, 2));
    succeed({"run", keys, "-i", "x.npy", "-w", "w.npy", "-o", "plain.npy"});
    succeed({"convert", "x.npy", "x5.npy", "--to", "ascend"});
    succeed({"convert", "w.npy", "wz.bin", "--to", "ascend", "--weight", "--groups", "2"});
    EXPECT_EQ(parse_npy(read_file(path("x5.npy"))).shape, (Shape{1, 2, 4, 4, 8}));
    succeed({"run", keys + " layout=ascend", "-i", "x5.npy", "-w", "wz.bin", "-o", "y5.bin"});
    succeed({"convert", "y5.bin", "last.npy", "--from", "ascend", "--to", "channels_last", "--shape",
             "1x6x2x2", "--dtype", "f32"});
    succeed({"convert", "last.npy", "y.npy", "--from", "channels_last"});
    EXPECT_EQ(read_file(path("y.npy")), read_file(path("plain.npy")));
    expect_refusal({"convert", "x5.npy", "z.npy", "--from", "ascend"}, "--shape is required");
}

}  // namespace
}  // namespace tilewright
