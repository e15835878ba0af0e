// The generators' offsets and the harness's, each against the formulas that define the Ascend layouts.
#include "problem/layout.h"

#include "harness/check/storage.h"
#include "problem/shapes.h"
#include "support/integers.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

using Index = std::vector<int64_t>;

void expect_offsets(const TensorLayout &layout, const Storage &storage, int64_t elements,
                    const std::function<int64_t(const Index &)> &formula) {
    EXPECT_EQ(layout.elements, elements);
    EXPECT_EQ(storage.elements(), elements);
    Index index(storage.shape().size());
    for (int64_t left = element_count(storage.shape()); left > 0; --left, advance(index, storage.shape())) {
        ASSERT_EQ(layout.offset(index), formula(index));
        ASSERT_EQ(storage.offset(index), formula(index));
    }
}

class AscendLayout : public testing::TestWithParam<DataType> {
protected:
    static void expect_tensor(const Shape &shape, int64_t elements,
                              const std::function<int64_t(const Index &)> &formula) {
        expect_offsets(tensor_layout(sizes_of(shape), Layout::ascend, GetParam()),
                       Storage::of_tensor(shape, Layout::ascend, GetParam()), elements, formula);
    }

    static void expect_weight(const Shape &shape, int64_t groups, int64_t elements,
                              const std::function<int64_t(const Index &)> &formula) {
        expect_offsets(weight_layout(sizes_of(shape), groups, Layout::ascend, GetParam()),
                       Storage::of_weight(shape, groups, Layout::ascend, GetParam()), elements, formula);
    }

    const int64_t c0 = GetParam() == DataType::f32 ? 8 : 16;
    const int64_t c1 = ceil_div(20, c0);
};

TEST_P(AscendLayout, NC1HWC0) {
    expect_tensor({2, 20, 3, 5}, 2 * c1 * 3 * 5 * c0, [&](const Index &i) {
        return (((i[0] * c1 + i[1] / c0) * 3 + i[2]) * 5 + i[3]) * c0 + i[1] % c0;
    });
}

TEST_P(AscendLayout, NDC1HWC0) {
    expect_tensor({2, 20, 4, 3, 5}, c1 * 2 * 4 * 3 * 5 * c0, [&](const Index &i) {
        return ((((i[0] * 4 + i[2]) * c1 + i[1] / c0) * 3 + i[3]) * 5 + i[4]) * c0 + i[1] % c0;
    });
}

TEST_P(AscendLayout, FractalZ) {
    expect_weight({17, 20, 2, 3}, 1, c1 * 2 * 3 * 32 * c0, [&](const Index &i) {
        return (((i[1] / c0 * 2 + i[2]) * 3 + i[3]) * 32 + i[0]) * c0 + i[1] % c0;
    });
}

TEST_P(AscendLayout, FractalZ3D) {
    expect_weight({17, 20, 4, 2, 3}, 1, 4 * c1 * 2 * 3 * 32 * c0, [&](const Index &i) {
        return ((((i[2] * c1 + i[1] / c0) * 2 + i[3]) * 3 + i[4]) * 32 + i[0]) * c0 + i[1] % c0;
    });
}

// Six groups of 4 inputs and 4 outputs: four share a matrix, so there are two matrices.
TEST_P(AscendLayout, GroupsAreBlockDiagonal) {
    const int64_t matrix = int64_t{16} * 16 * 3;
    expect_weight({24, 4, 1, 3}, 6, 2 * matrix, [&](const Index &i) {
        const int64_t row = i[0] % 16;
        const int64_t column = row / 4 * 4 + i[1];
        return i[0] / 16 * matrix + ((column / c0 * 3 + i[3]) * 16 + row) * c0 + column % c0;
    });
}

INSTANTIATE_TEST_SUITE_P(Types, AscendLayout, testing::Values(DataType::f32, DataType::f16));

}  // namespace
}  // namespace tilewright
