#include "harness/check/tensor_file.h"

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
        EXPECT_EQ(array.type, DataType::f16);
        EXPECT_EQ(array.bytes, "aAbBcCdDeEfF");
    }
    EXPECT_EQ(parse_npy(npy(1, "{'descr': '>f4', 'fortran_order': False, 'shape': (1,)}", "abcd")).bytes,
              "dcba");
    EXPECT_EQ(parse_npy(npy(1, "{'descr': '|V2', 'fortran_order': False, 'shape': (1,)}", "ab")).type,
              DataType::bf16);
}

TEST(Npy, WritesAnAlignedHeader) {
    const std::string header = "{'descr': '<u2', 'fortran_order': False, 'shape': (2,), }";
    EXPECT_EQ(npy_bytes({{2}, DataType::bf16, "abcd"}),
              npy(1, header + std::string(117 - header.size(), ' ') + '\n', "abcd"));
}

TEST(Npy, RefusesEveryTruncation) {
    const std::string file = npy_bytes({{2, 1}, DataType::f32, "abcdefgh"});
    for (size_t length = 0; length < file.size(); ++length) {
        EXPECT_NE(refusal_of([&] { parse_npy(file.substr(0, length)); }), "accepted") << length;
    }
}

TEST(TensorFile, RefusalsNameBothValues) {
    const TemporaryFolder folder;
    const auto refusal = [&](const std::string &name, const std::string &bytes) {
        write_file(folder.path() / name, bytes);
        return refusal_of([&] {
            read_tensor(folder.path() / name,
                        Storage::of_tensor({1, 2, 3}, Layout::channels_last, DataType::f16));
        });
    };
    const std::string twelve(12, '\0');
    EXPECT_EQ(refusal("a.npy", npy_bytes({{1, 3, 2}, DataType::f16, twelve})), "accepted");
    EXPECT_TRUE(contains(refusal("a.npy", npy_bytes({{1, 2, 3}, DataType::f16, twelve})),
                         "the shape 1x2x3, but 1x3x2 is expected"));
    EXPECT_TRUE(contains(refusal("a.npy", npy_bytes({{1, 3, 2}, DataType::f32, twelve + twelve})),
                         "holds f32, but f16 is expected"));
    EXPECT_TRUE(contains(
        refusal("a.npy", npy(1, "{'descr': '<f8', 'fortran_order': False, 'shape': (1,)}", "12345678")),
        "'<f8', but f16"));
    EXPECT_TRUE(contains(refusal("a.bin", twelve + "x"), "has 13 bytes, but 1x3x2 f16 takes 12"));
}

}  // namespace
}  // namespace tilewright
