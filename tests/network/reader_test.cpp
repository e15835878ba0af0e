#include "network/reader.h"

#include <sstream>

#include "problem/dynamic.h"
#include "problem/text.h"
#include "support/files.h"
#include "tests/fixtures.h"

namespace tilewright::network {
namespace {

std::string refusal_of_lines(const std::string &lines) {
    const Weights weights = {{"w", {{4, 2, 3}, std::vector<float>(24)}}};
    return refusal_of(
        [&] { parse_network("tilewright network 1\nx = input shape=1x2x8\n" + lines, weights, "f"); });
}

TEST(NetworkReader, RefusesEachBadLineByItsNumberAndCause) {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {"y = rellu(x)", "f:3: y: unknown op 'rellu'; did you mean 'relu'?"},
        {"y = relu(z)", "no earlier line defines 'z'"},
        {"y = relu(x, x)", "relu cannot take 2 arguments"},
        {"y = relu(x) axis=1", "relu takes no key 'axis'"},
        {"x = relu(x)", "the name is used twice"},
        {"a*/b = relu(x)", "is no name"},
        {"y = relu(x)", "the network has no output"},
        {"w = weight shape=4x2x1", "in the weights file it has shape=4x2x3 dtype=f32"},
        {"v = weight shape=4", "the weights file has no such tensor"},
        {"w = weight shape=4x2x3\ny = conv(x, w) groups=2", "f:4: y: "},
        {"w = weight shape=4x2x3\ny = conv(x, w, x)", "one element for each output channel"},
        {"w = weight shape=4x2x3\ny = conv(x, w) layout=ascend", "conv takes no key 'layout'"},
        {"w = weight shape=4x2x3\ny = conv(x, w) stride=1,layout=ascend", "may not hold another key"},
        {"w = weight shape=4x2x3\ny = add(x, w)", "1x2x8 and 4x2x3 must broadcast"},
        {"w = weight shape=4x2x3\ny = conv(x, w) input=1x2x9",
         "x is 1x2x8, but the problem's input is 1x2x9"},
        {"w = weight shape=4x2x3\ny = conv(x, w) dtype=f16", "x is f32; cast it first"},
        {"w = weight shape=4x2x3\ny = conv(x, w) steps=add(full)", "it takes input, weight, operand_1"},
        {"w = weight shape=4x2x3\ny = conv(x, w) stride=?", "a network has no '?'"},
        {"w = weight shape=4x2x3\ny = conv_grad_input(x, w)", "the key 'input' is missing"},
        {"w = weight shape=4x2x3\ny = conv_grad_input(x, w) input=1x2x8", "grad_output is 1x4x6"},
        {"y = conv_grad_weight(x, x)", "the key 'weight' is missing"},
        {"y, z = conv_grad_weight(x, x) weight=2x2x1", "it gives 1 result, not 2"},
        {"y, z = relu(x)", "relu cannot give 2 results"},
        {"y, y = reduce(x) kind=moments axes=2", "the name is used twice"},
        {"y = pad_grad(x) input=1x2x8 padding=1", "grad_output is 1x2x10"},
        {"y = elementwise(x, x) steps=add(channel)", "operand_1 is 1x2x1"},
        {"y = elementwise(x, x) steps=add(strides[0,0,1])", "have no strides"},
        {"y = elementwise(x, x) map=same,same,gather(2)", "x must be i32"},
        {"n = size typical=3\ny = max_pool(x) kernel={n}", "is not a whole number"},
        {"n = size typical=3\ny = pad(x) padding=1{n}", "is not a whole number"},
        {"n = size typical=3\ny = resize(x) map=same,same,nearest({n})", "give all four numbers"},
        {"n = size typical=1\nw = weight shape=4x2x3\ny = conv(x, w) padding=same dilation={n}",
         "needs a known kernel size"},
        {"y = reshape(x) shape=3x5", "must have as many elements"},
        {"y = transpose(x) order=0,1,1", "named twice"},
        {"y = slice(x) axis=2 start=2 count=4 step=2", "must lie within 1x2x8"},
        {"y = gather(x, x) axis=0", "a weight of type i32"},
        {"y = group_norm(x) groups=0", "groups must be positive"},
        {"y = input shape=65536x65536x65536", "fewer than 2^31 elements"},
        {"y = input shape={floor(1/0)}", "is not finite"},
        {"y = input shape={floor(n)}", "expected a number"},
        {"y = input shape={n}", "no size is called 'n'"},
        {"n = size typical=3\noutput x", "the size {n} is no input's extent"},
        {"n = size typical=3\nz = input shape={n}\ny = add(x, z)", "at the typical sizes, n=3;"},
        {"n = size typical=3\nm = size typical=5\nr = require positive={m-5}", "typical sizes, m=5;"},
        {"n = size typical=3\nn = formula value={n+1}", "none as it does a size"},
        {"f = formula value=2\nf = size typical=3", "a formula or a found size already has this name"},
        {"f = formula value={f+1}", "no size is called 'f'"},
        {"y = input shape={" + std::string(100, '(') + "}", "nested more than"},
    };
    for (const auto &[lines, part] : cases) {
        EXPECT_TRUE(contains(refusal_of_lines(lines), part)) << lines;
    }
    EXPECT_TRUE(contains(refusal_of([] { parse_network("tilewright network 3", {}, "f"); }), "of version 3"));
}

TEST(NetworkReader, MetadataIsAnyBytes) {
    const auto metadata_of = [](const std::string &lines) {
        const std::string network = "tilewright network 2\nmetadata = input shape=2\noutput metadata\n";
        return parse_network(network + lines, {}, "f").metadata;
    };
    EXPECT_EQ(metadata_of("metadata \"a = b\" \" %22%00%fF%2541 \" # \"\nmetadata \"\" \"\""),
              (Metadata{{"a = b", std::string(" \"\0\xff%41 ", 8)}, {"", ""}}));
    for (const auto &[lines, part] : {std::pair(R"(metadata "a" "#")", "%23 for a #"),
                                      {R"(metadata "a" "b" c)", "write metadata"},
                                      {R"(metadata "a" "5%")", "two hexadecimal digits"},
                                      {R"(metadata "a" "%4g")", "'%4g'"},
                                      {"metadata \"a\" \"\"\nmetadata \"%61\" \"\"", "twice"}}) {
        const std::string text = lines;
        EXPECT_TRUE(contains(refusal_of([&] { metadata_of(text); }), part));
    }
}

TEST(NetworkReader, TakesAFileAsAnEditorSavesIt) {
    const Graph graph = parse_network(
        "\xef\xbb\xbf# A comment.\r\ntilewright  network 1\r\n\r\n\tx=input  shape=2x3 # "
        "Another.\r\noutput\tx",
        {}, "");
    EXPECT_EQ(graph.unknowns.shape_text(graph[graph.outputs.at(0).id].shape), "2x3");
}

TEST(NetworkReader, AFormulaFillsTheSlotsThatANumberInItsPlaceWould) {
    const auto problem_at = [](const std::string &line, int64_t n) {
        const Graph graph = parse_network(
            "tilewright network 1\nn = size typical=2\nx = input shape={n}x2x8x9\nw = input shape=2x2x3x3\ny "
            "= " +
                line + "\noutput y",
            {}, "");
        return to_text(typical(std::get<op::Kernel>(graph[graph.outputs[0].id].operation).at({n})));
    };
    EXPECT_EQ(
        problem_at("conv(x, w) stride={n} padding=2:{min(n,7)},2 dilation=2x{n-1}", 3),
        to_text(parse_problem(
            "conv input=3x2x8x9 weight=2x2x3x3 stride=3 padding=2:3,2 dilation=2 layout=channels_last")));
    EXPECT_EQ(problem_at("pad(x) padding={n},2:{n+1}", 5),
              to_text(parse_problem("pad input=5x2x8x9 padding=5,2:6")));
    EXPECT_EQ(problem_at("resize(x) map=same,same,nearest(4),linear({n},2,{2*n},half_pixel)", 5),
              to_text(parse_problem(
                  "elementwise input=5x2x8x9 map=same,same,nearest(4),linear(5,2,10,half_pixel)")));
}

TEST(NetworkSizes, QuotientsAreJoinedAndKeepTheirValues) {
    Unknowns unknowns;
    unknowns.declare("n", 100);
    EXPECT_EQ(unknowns.text(unknowns.parse("{(((n+1)/2+1)/2+1)/2}")), "{(n+7)/8}");
    const Size mixed = unknowns.parse("{(2*((n/3+n+5)/4)+7)/6}");
    const Size through_zero = unknowns.parse("{(min(n-9,n/2)+9)/4}");
    for (int64_t n = 1; n < 200; ++n) {
        EXPECT_EQ(value_at(mixed, {n}), (2 * ((n / 3 + n + 5) / 4) + 7) / 6) << n;
        EXPECT_EQ(value_at(through_zero, {n}), (std::min(n - 9, n / 2) + 9) / 4) << n;
    }
}

TEST(NetworkSizes, FormulasThatAreEqualByAlgebraAreTheSame) {
    Unknowns unknowns;
    unknowns.declare("h", 9);
    unknowns.declare("w", 4);
    const auto are_same = [&](const char *a, const char *b) {
        return same(unknowns.parse(a), unknowns.parse(b));
    };
    EXPECT_TRUE(are_same("{(h+1)*(w-1)}", "{w*h+w-h-1}"));
    EXPECT_TRUE(are_same("{(2*h+3)/2}", "{h+1}"));
    EXPECT_TRUE(are_same("{(h-1)/2+1}", "{(h+1)/2}"));
    EXPECT_TRUE(are_same("{min(h+2,h)}", "{h}"));
    EXPECT_FALSE(are_same("{2*(h/2)}", "{h}"));
    for (const char *text : {"{2*(h/2)-w+3}", "{(40-h)/(w+1)}", "{max(h,w*w)*w}",
                             "{floor(max(f32(real(h/2)*0.7),-1e-05)-real(w)/3)*2}"}) {
        EXPECT_TRUE(same(unknowns.parse(unknowns.text(unknowns.parse(text))), unknowns.parse(text))) << text;
    }
    EXPECT_EQ(unknowns.typical(unknowns.parse("{(40-h)/(w+1)+(h-2)/4}")), 7);
    EXPECT_EQ(unknowns.typical(unknowns.parse("{floor(real(h+1)*f32(0.7))}")), 6);
    EXPECT_EQ(unknowns.typical(unknowns.parse("{floor(f32(real(h+1)*f32(0.7)))}")), 7);
    EXPECT_EQ(unknowns.typical(unknowns.parse("{floor(real(w)/-3)}")), -2);
}

Weights parse_safetensors(const std::string &content) {
    std::istringstream file(content);
    return Weights(file);
}

TEST(Safetensors, AFileReadsBackAndNoPartOfItDoes) {
    const std::vector<Array> arrays = {{{3}, DataType::u8, "abc"}, {{2, 1}, std::array{1.5F, -2.0F}}};
    const std::string file = WeightsFile(arrays, "0").content(arrays);
    const Weights weights = parse_safetensors(file);
    EXPECT_EQ(weights.at("w0").bytes(), "abc");
    EXPECT_EQ(weights.at("w1").shape(), (Shape{2, 1}));
    EXPECT_EQ(weights.at("w1").at(1), -2);
    for (size_t length = 0; length < file.size(); ++length) {
        EXPECT_TRUE(contains(refusal_of([&] { parse_safetensors(file.substr(0, length)); }), "cut short"));
    }
}

TEST(Safetensors, OnlyATensorThatIsUsedMustSuitAKernel) {
    std::string header = R"({"wide": {"dtype": "F64", "shape": [1], "data_offsets": [0, 8]},
        "deep": {"dtype": "U8", "shape": [1, 1, 1, 1, 1, 1, 1, 1, 1], "data_offsets": [8, 9]},
        "w": {"dtype": "U8", "shape": [2], "data_offsets": [9, 11]},
        "nibbles": {"dtype": "F4", "shape": [2], "data_offsets": [11, 12]}})";
    header.resize(512, ' ');
    const std::string file = std::string("\0\2\0\0\0\0\0\0", 8) + header + "0123456789ab";
    const Weights weights = parse_safetensors(file);
    EXPECT_EQ(weights.at("w").bytes(), "9a");
    EXPECT_TRUE(contains(refusal_of([&] { weights.at("wide"); }), "its type is F64"));
    EXPECT_TRUE(contains(refusal_of([&] { weights.at("deep"); }), "at most 8"));
    EXPECT_TRUE(
        contains(refusal_of([&] { parse_safetensors(file.substr(0, file.size() - 1)); }), "cut short"));
}

TEST(NetworkReader, RefusesFilesThatAreHugeOrEndlessWithoutReadingThem) {
    const TemporaryFolder folder;
    const std::filesystem::path path = folder.path() / "a.network";
    const auto refusal = [](const std::filesystem::path &file) {
        return refusal_of([&] { read_network(file, "f"); });
    };
    constexpr uintmax_t terabyte = uintmax_t{1} << 40;
    write_file(path, "tilewright network 1\n");
    write_file(weights_path(path), "not safetensors");
    std::filesystem::resize_file(weights_path(path), terabyte);
    EXPECT_TRUE(contains(refusal(path), "its header is over 16"));
    std::filesystem::remove(weights_path(path));
    std::filesystem::create_symlink("/dev/zero", weights_path(path));
    EXPECT_TRUE(contains(refusal(path), "not JSON"));

    std::filesystem::resize_file(path, terabyte);
    EXPECT_TRUE(contains(refusal(path), "f: a network file holds at most 64"));
    EXPECT_TRUE(contains(refusal("/dev/zero"), "f: a network file holds at most 64"));
}

}  // namespace
}  // namespace tilewright::network
