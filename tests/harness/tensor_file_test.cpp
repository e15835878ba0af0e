#include "harness/check/tensor_file.h"

#include <cmath>

#include <fmt/format.h>

#include "support/files.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

using namespace std::string_literals;

std::string npy(int version, const std::string &header, const std::string &data) {
    return "\x93NUMPY"s + static_cast<char>(version) + '\0' + static_cast<char>(header.size()) +
           std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

TEST(Npy, ReadsEveryVersionOrderAndByteOrder) {
    for (const std::string &file : {
             npy(1, "{'descr': '<f2', 'fortran_order': False, 'shape': (2, 3), }\n", "aAbBcCdDeEfF"),
             npy(2, "{'shape': (2L, 3L), 'fortran_order': True, 'descr': '<f2'}", "aAdDbBeEcCfF"),
             npy(3, R"({"descr":">f2","fortran_order":False,"shape":(2,3)})", "AaBbCcDdEeFf"),
         }) {
        const NpyArray array = parse_npy(file);
        EXPECT_EQ(array.shape, (Shape{2, 3}));
        EXPECT_EQ(type_of_bits(array.type), DataType::f16);
        EXPECT_EQ(array.bytes, "aAbBcCdDeEfF");
    }
    EXPECT_EQ(parse_npy(npy(1, "{'descr': '>f4', 'fortran_order': False, 'shape': (1,)}", "abcd")).bytes,
              "dcba");
    EXPECT_EQ(
        type_of_bits(parse_npy(npy(1, "{'descr': '|V2', 'fortran_order': False, 'shape': (1,)}", "ab")).type),
        DataType::bf16);
}

TEST(Npy, WritesAnAlignedHeader) {
    const std::string header = "{'descr': '<u2', 'fortran_order': False, 'shape': (2,), }";
    EXPECT_EQ(npy_bytes({{2}, npy_type(DataType::bf16), "abcd"}),
              npy(1, header + std::string(117 - header.size(), ' ') + '\n', "abcd"));
}

TEST(Npy, RefusesEveryTruncation) {
    const std::string file = npy_bytes({{2, 1}, npy_type(DataType::f32), "abcdefgh"});
    for (size_t length = 0; length < file.size(); ++length) {
        EXPECT_NE(refusal_of([&] { parse_npy(file.substr(0, length)); }), "accepted") << length;
    }
}

using Values = std::vector<float>;

// A file of one axis, with these elements in this machine's byte order.
template <typename Element>
std::string npy_of(const std::string &descr, const std::vector<Element> &elements) {
    return npy(
        1, fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},)}}", descr, elements.size()),
        {reinterpret_cast<const char *>(elements.data()), elements.size() * sizeof(Element)});
}

class TensorFiles : public testing::Test {
protected:
    Values read(const std::string &name, const std::string &bytes, const Storage &storage,
                Overflow overflow = Overflow::is_refused) const {
        write_file(folder_.path() / name, bytes);
        return read_tensor(folder_.path() / name, storage, overflow).values;
    }

    Values read_pair(const std::string &bytes, DataType type,
                     Overflow overflow = Overflow::is_refused) const {
        return read("a.npy", bytes, Storage::of_tensor({2}, Layout::channels_first, type), overflow);
    }

private:
    TemporaryFolder folder_;
};

TEST_F(TensorFiles, NumbersAreRoundedOnceToTheProblemsType) {
    using enum DataType;
    EXPECT_EQ(read_pair(npy_of<double>("<f8", {0.1, -INFINITY}), f32), (Values{0.1F, -INFINITY}));
    EXPECT_EQ(read_pair(npy_of<double>("<f8", {2049.00001, 1e-300}), f16), (Values{2050, 0}));
    EXPECT_EQ(read_pair(npy_of<float>("<f4", {257, 65519}), bf16), (Values{256, 65536}));
    EXPECT_EQ(read_pair(npy_of<uint16_t>("<f2", {0x3c00, 0xc000}), f32), (Values{1, -2}));
    EXPECT_EQ(read_pair(npy_of<int64_t>("<i8", {-3, int64_t{1} << 40}), f32), (Values{-3, 0x1p40}));
    EXPECT_EQ(read_pair(npy_of<uint64_t>("<u8", {0, UINT64_MAX}), f32), (Values{0, 0x1p64}));
    EXPECT_EQ(read_pair(npy_of<int32_t>(">i4", {0x01000000, -1}), f32), (Values{1, -1}));
    EXPECT_EQ(read_pair(npy_of<int8_t>("|i1", {-128, 127}), f16), (Values{-128, 127}));
    EXPECT_EQ(read_pair(npy_of<uint8_t>("|u1", {0, 255}), bf16), (Values{0, 255}));
    EXPECT_EQ(read_pair(npy_of<uint8_t>("|b1", {1, 0}), f32), (Values{1, 0}));
    EXPECT_TRUE(std::isnan(read_pair(npy_of<double>("<f8", {NAN, 0}), f16).front()));
}

TEST_F(TensorFiles, SixteenBitWordsAreBitsOnlyForBf16) {
    const std::vector<int16_t> words = {0x3f80, -0x4000};
    EXPECT_EQ(read_pair(npy_of("<i2", words), DataType::bf16), (Values{1, -2}));
    EXPECT_EQ(read_pair(npy_of("<i2", words), DataType::f32), (Values{16256, -16384}));
    EXPECT_EQ(read_pair(npy_of("<u2", words), DataType::f16), (Values{16256, 49152}));
    EXPECT_EQ(read_pair(npy_of("|V2", words), DataType::f32), (Values{1, -2}));
}

TEST_F(TensorFiles, AValueThatTheTypeCannotHoldIsNamed) {
    const std::string file = npy_of<int64_t>("<i8", {65519, -65520});
    EXPECT_TRUE(contains(refusal_of([&] { read_pair(file, DataType::f16); }),
                         "a.npy: element [1] is -65520, but f16 holds no more than 65504"));
    EXPECT_EQ(read_pair(file, DataType::f16, Overflow::is_infinite), (Values{65504, -INFINITY}));
    EXPECT_TRUE(contains(refusal_of([&] { read_pair(npy_of<double>("<f8", {1e300, 0}), DataType::f32); }),
                         "element [0] is 1e+300, but f32"));
}

TEST_F(TensorFiles, RefusalsSayWhatTheFileIs) {
    const auto refusal = [&](const std::string &name, const std::string &bytes) {
        return refusal_of(
            [&] { read(name, bytes, Storage::of_tensor({1, 2, 3}, Layout::channels_last, DataType::f16)); });
    };
    const std::string twelve(12, '\0');
    EXPECT_EQ(refusal("a.npy", npy_bytes({{1, 3, 2}, npy_type(DataType::f16), twelve})), "accepted");
    EXPECT_TRUE(contains(refusal("a.npy", npy_bytes({{1, 2, 3}, npy_type(DataType::f16), twelve})),
                         "the shape 1x2x3, but 1x3x2 is expected"));
    EXPECT_TRUE(contains(refusal("a.bin", twelve + "x"), "has 13 bytes, but 1x3x2 f16 takes 12"));
    EXPECT_TRUE(contains(refusal("a.bin", std::string(17 << 20, 'x')), "is far too large for 1x3x2 f16"));
    EXPECT_TRUE(contains(refusal("a.npy", npy_of<double>("<c8", {0})), "holds complex64; save it as"));
    EXPECT_TRUE(contains(refusal("a.npy", npy_of<double>("|O", {0})), "holds Python objects"));
    EXPECT_TRUE(contains(
        refusal("a.npy", npy(1, "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}", "")),
        "holds a structured array"));

    const std::string zip_header = "PK\x03\x04"s + std::string(26, '\0');
    EXPECT_TRUE(contains(refusal("a.npz", zip_header + "arr_0.npy"), "is an archive of arrays (.npz)"));
    EXPECT_TRUE(contains(refusal("a.bin", zip_header + "a/data.pkl"), "is a PyTorch file"));
    const std::string pickle = "\x80\x02" + std::string(10, '\0');
    EXPECT_TRUE(contains(refusal("a.pt", pickle), "is a PyTorch file"));
    EXPECT_EQ(refusal("a.bin", pickle), "accepted");
}

}  // namespace
}  // namespace tilewright
