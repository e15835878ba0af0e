// Networks through the tool and from C. They are network files, so these tests need no Python.
#include <nlohmann/json.hpp>

#include "network/safetensors.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

class Network : public Tool {
protected:
    // The lines compute y from x and the weight w0.
    void write_network(const std::string &name, const std::string &lines, const Shape &weight) const {
        const std::vector<network::Array> arrays = {
            {weight, random_tensor(weight, DataType::f32, Fill::unit_normal, 1).values}};
        write_file(path(name + ".weights.safetensors"), network::WeightsFile(arrays, "").content(arrays));
        write_file(path(name + ".network"),
                   fmt::format("tilewright network 1\nw0 = weight shape={}\n{}\noutput y\n",
                               shape_text(weight), lines));
    }

    // Its tensors have their channels last, so that it is only one kernel.
    void write_layer(const std::string &name, const std::string &activation) const {
        write_network(
            name,
            "x = input shape=1x24x24x32\na = transpose(x) order=0,3,1,2\nb = conv(a, w0) padding=1\n"
            "c = conv(b, w0) padding=1\nd = " +
                activation + "(c)\ny = transpose(d) order=0,2,3,1",
            {32, 32, 3, 3});
    }

    std::string with_cache(Arguments arguments) const {
        arguments.insert(arguments.end(), {"--cache", path("cache")});
        return succeed(arguments);
    }
};

TEST_F(Network, ItsFunctionsKeepTheirContract) {
    write_layer("net", "relu");
    write_layer("other", "relu6");
    for (const std::string name : {"net", "other"}) {
        with_cache({"build", "--model", name + ".network", "--name", name, "--schedule", "winograd"});
    }
    const Outcome outcome = run_c(read_file(source_path("tests/data/network_caller.c")),
                                  {"-lnet", "-lother", "-Wl,--wrap=malloc,--wrap=aligned_alloc"});
    EXPECT_TRUE(outcome.succeeded()) << outcome.text;
    EXPECT_EQ(run({"nm", "--extern-only", "--defined-only", "--format=just-symbols", "libnet.a"}).text,
              "net\nnet_metadata\nnet_metadata_entry\nnet_pack\nnet_packed_size\nnet_status_text\nnet_"
              "workspace_size\n");
}

// On one core, this layer's transforms are too large for Halide to keep on the stack.
TEST_F(Network, AVolumesScratchFitsItsWorkspace) {
    write_network(
        "net",
        "x = input shape=1x16x16x16x64\na = transpose(x) order=0,4,1,2,3\nb = conv(a, w0) padding=1\n"
        "y = transpose(b) order=0,2,3,4,1",
        {64, 64, 3, 3, 3});
    EXPECT_TRUE(contains(succeed({"check", "--model", "net.network", "--cores", "1"}), " 0 failed"));
}

TEST_F(Network, OneLibraryServesEverySizeThatWorks) {
    write_network(
        "net",
        "n = size typical=1\nw = size typical=16\nx = input shape={n}x2x{w}\na = conv(x, w0) stride=2\n"
        "b = conv_transpose(a, w0) stride=2\ny = concat(x, b) axis=1",
        {2, 2, 2});
    succeed({"build", "--model", "net.network", "--name", "net"});
    const Outcome outcome = run_c(R"(#include <stdio.h>
        #include "net.h"
        int main(void) {
            const net_shape shapes[] = {{.batch = 3, .width = 10}, {1, 7}, {1, 1}, {0, 2}, {1 << 20, 1 << 20}};
            for (int i = 0; i < 5; ++i) {
                int64_t extents[3] = {0};
                const tw_status status = net_output_shape(&shapes[i], extents);
                printf("%d:%d:%d ", status, (int)(extents[0] * extents[1] * extents[2]), net_workspace_size(&shapes[i], NULL) > 0);
            }
        })",
                                  {"-lnet"});
    EXPECT_EQ(outcome.text, "0:120:1 8:0:0 11:0:0 8:0:0 12:0:0 ");
}

TEST_F(Network, ItSaysWhyAShapeDoesNotWork) {
    write_network(
        "net",
        "n = size typical=3\nw = size typical=16\nx = input shape={n}x2x{w}\na = conv(x, w0) stride=2\n"
        "b = conv_transpose(a, w0) stride=2\nc = add(x, b)\ny = reshape(c) shape={2*n*w/3}x3",
        {2, 2, 2});
    with_cache({"build", "--model", "net.network", "--name", "net"});
    EXPECT_TRUE(contains(read_file(path("net.h")), " *   width must be a multiple of 2\n"));
    const Outcome outcome = run_c(R"c(#include <stdio.h>
        #include <stdlib.h>
        #include "net.h"
        int main(void) {
            const net_shape shapes[] = {{3, 10}, {3, 7}, {1, 4}, {INT64_MIN, 2}, {3 << 10, 1 << 20}};
            char why[200] = "stale", file[4096];
            for (int i = 0; i < 6; ++i) {
                const tw_status status = net_check_shape(i < 5 ? &shapes[i] : NULL, why, sizeof why);
                printf("%d %s\n", status, why);
            }
            for (int bytes = 0; bytes < 80; ++bytes) {
                why[bytes] = '!';
                if (net_check_shape(&shapes[1], why, bytes) != TW_BAD_SIZE || why[bytes] != '!') return 1;
            }
            const size_t bytes = fread(file, 1, sizeof file, fopen("net.safetensors", "rb"));
            void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, net_packed_size(NULL));
            puts(net_status_text(net_pack(NULL, file, bytes, packed, NULL)));
            puts(net_status_text(net_pack(NULL, file, bytes - 1, packed, NULL)));
            return net_packed_size(NULL) != net_packed_size(&shapes[0]);
        })c",
                                  {"-lnet"});
    EXPECT_TRUE(outcome.succeeded());
    EXPECT_EQ(outcome.text,
              "0 \n"
              R"(8 the network cannot take batch=3, width=7: width must be a multiple of 2
8 the network cannot take batch=1, width=4: the reshape 'y' needs two sizes to be equal, and gets 8 and 6
8 the network cannot take batch=-9223372036854775808, width=2: batch must be positive
12 the network cannot take batch=3072, width=1048576: a tensor would be too large; the reshape 'y' needs a size of at most 1073741824, and gets 2147483648
1 a pointer that the call needs is NULL
the call succeeded
the weights file is cut short, or belongs to another network
)");
}

TEST_F(Network, ItsMetadataReachesC) {
    write_file(path("net.network"), R"(tilewright network 2
        metadata "a%00b" "other"
        metadata "a" "*/ ?)"
                                    R"(?/ \%22%0A%001%FF"
        x = input shape=1
        output x)");
    with_cache({"build", "--model", "net.network", "--name", "net"});
    const Outcome outcome = run_c(R"c(#include <stdio.h>
        #include "net.h"
        int main(void) {
            const char *texts[2];
            size_t bytes[2] = {1, 1}, count = 0;
            if (net_metadata("b", bytes) || bytes[0] != 0 || net_metadata(NULL, NULL)) return 1;
            while (net_metadata_entry(count, texts, bytes)) ++count;
            if (count != 2 || net_metadata_entry(SIZE_MAX, NULL, NULL)) return 2;
            const char *value = net_metadata("a", bytes);
            for (size_t i = 0; i <= bytes[0]; ++i) printf("%02x", (unsigned char)value[i]);
        })c",
                                  {"-lnet"});
    EXPECT_TRUE(outcome.succeeded());
    EXPECT_EQ(outcome.text, "2a2f203f3f2f205c220a0031ff00");
}

// Its C is cut into many functions, which share the formulas and the place in the packed weights.
TEST_F(Network, ALongOneKeepsItsStepsInOrder) {
    constexpr int depth = 100;
    std::string lines = "n = size typical=8\nx0 = input shape=1x1x{n}\n";
    for (int i = 1; i <= depth; ++i) {
        lines += fmt::format("a{0} = conv(x{1}, w0)\nb{0} = mul(a{0}, {2})\nx{0} = sin(b{0})\n", i, i - 1,
                             1 + i / 64.0);
    }
    lines += "y = concat(x0";
    for (int i = 1; i <= depth; ++i) {
        lines += fmt::format(", x{}", i);
    }
    write_network("net", lines + ") axis=2", {1, 1, 1});
    EXPECT_TRUE(contains(succeed({"check", "--model", "net.network"}), " 0 failed"));
}

TEST_F(Network, TheVerbsTakeIt) {
    write_network("net", "x = input shape=1x2x3\na = conv(x, w0)\ny = sub(a, a)\noutput x", {2, 2, 1});
    EXPECT_TRUE(contains(succeed({"plan", "--model", "net.network", "--passes"}), "# fuse results\n"));
    EXPECT_TRUE(
        contains(with_cache({"check", "--model", "net.network", "--record", "baseline.json"}), " 0 failed"));
    EXPECT_TRUE(
        contains(with_cache({"check", "--model", "net.network", "--against", "baseline.json"}), " 0 failed"));

    save("x.npy", {{1, 2, 3}, {1, 2, 3, 4, 5, 6}});
    with_cache({"run", "--model", "net.network", "--input", "x=x.npy", "-o", "y=y.bin", "-o", "copy.npy"});
    EXPECT_EQ(read_file(path("copy.npy")), read_file(path("x.npy")));
    EXPECT_EQ(read_file(path("y.bin")), std::string(24, '\0'));
    expect_refusal({"run", "--model", "net.network", "--input", "x.npy", "-o", "y.npy"},
                   "--output x=FILE --output y=FILE");

    with_cache({"compare", "--model", "net.network", "--rounds", "1", "--report", "report.html"});
    EXPECT_TRUE(contains(read_file(path("report.html")), R"(<svg id="memory")"));

    write_network("net", "x = input shape=1x2x3\ny = exp(x)", {1});
    const Outcome changed = tool({"check", "--model", "net.network", "--against", "baseline.json"});
    EXPECT_EQ(changed.exit_status, 1);
    EXPECT_TRUE(contains(changed.text, "the first to go wrong is step 1 y: elementwise"));
}

TEST_F(Network, AProfileAddsUpAndItsSimulationIsBoundedByTheCores) {
    write_layer("net", "relu");
    const auto report = nlohmann::json::parse(
        with_cache({"profile", "--model", "net.network", "--rounds", "1", "--simulate", "1,4", "--json"}));
    ASSERT_EQ(report["steps"].size(), 2U);
    const double total = report["milliseconds"];
    EXPECT_NEAR(
        report["steps"][0]["milliseconds"].get<double>() + report["steps"][1]["milliseconds"].get<double>(),
        total, 1e-9);
    EXPECT_NEAR(report["simulated"][0]["efficiency"], 1, 1e-9);
    EXPECT_GE(report["simulated"][1]["efficiency"], 0.25);
    EXPECT_LE(report["simulated"][1]["efficiency"], 1 + 1e-9);
    expect_refusal({"profile", "pad input=4 padding=1"}, "profile takes --model");
}

TEST_F(Network, WithoutPythonAnOnnxFileIsRefusedByWhatIsMissing) {
    write_file(path("model.onnx"), "\x08\x09");
    const Outcome outcome = tool({"plan", "--model", "model.onnx"}, "TILEWRIGHT_PYTHON=./nowhere");
    EXPECT_EQ(outcome.exit_status, 2);
    EXPECT_TRUE(contains(outcome.text, "reading ONNX needs python3"));
}

}  // namespace
}  // namespace tilewright
