// The references of the streaming ops, against values worked out by hand, and the bounds that they set.
#include <cfloat>
#include <cmath>

#include "harness/check/reference.h"
#include "problem/steps_text.h"
#include "problem/text.h"
#include "support/integers.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

Estimate after(const char *steps, Estimate start) {
    return estimate_chain(
        parse_problem(std::string("elementwise input=1 steps=") + steps).get<Elementwise>().chain, start, {});
}

bool allows(Estimate estimate, double found, DataType type = DataType::f32) {
    return estimate.share_of(found, type) <= 1;
}

TEST(Estimates, OfArithmeticAllowOnlyTheRoundedResult) {
    const Estimate third = after("div(3),add(1)", {1});
    EXPECT_TRUE(allows(third, 1.0F / 3 + 1));
    EXPECT_FALSE(allows(third, std::nextafter(1.0F / 3 + 1, 2.0F)));
}

TEST(Estimates, OfAnApproximationAllowAFewRoundings) {
    const double gelu_of_one = 0.8413447460685429;
    EXPECT_TRUE(allows(after("gelu", {1}), gelu_of_one + 3 * FLT_EPSILON));
    EXPECT_FALSE(allows(after("gelu", {1}), gelu_of_one + 6 * FLT_EPSILON));
    EXPECT_FALSE(allows(after("gelu", {1}), NAN));
    EXPECT_FALSE(allows(after("gelu", {1}), INFINITY));
}

TEST(Estimates, CarryAnErrorThroughTheSteps) {
    EXPECT_EQ(after("mul(8)", {1, 0.25}).error, 2);
    EXPECT_EQ(after("relu", {-1, 0.25}).error, 0);
    EXPECT_TRUE(allows(after("gt(1)", {1, 0.25}), 1, DataType::boolean));
    EXPECT_FALSE(allows(after("gt(2)", {1, 0.25}), 1, DataType::boolean));
}

TEST(Estimates, DemandNaNWhereItIsDue) {
    EXPECT_TRUE(allows(after("relu,max(1),tanh", {NAN}), NAN));
    EXPECT_FALSE(allows(after("relu,max(1),tanh", {NAN}), std::tanh(1.0)));
}

std::vector<float> reference_of(const char *text, const std::vector<float> &input, int output = 0) {
    const Problem problem = parse_problem(text);
    const Reference reference(problem, {{problem->input, input}, {}, {}}, output);
    const Shape &shape = reference.shape();
    std::vector<float> values;
    std::vector<int64_t> index(shape.size());
    for (int64_t i = 0; i < saturating_product(shape); ++i, advance(index, shape)) {
        values.push_back(static_cast<float>(reference.estimator()(index).value));
    }
    return values;
}

TEST(StreamingReferences, GiveTheValuesThatPyTorchDefines) {
    using Values = std::vector<float>;
    EXPECT_EQ(reference_of("elementwise input=2 map=linear(4)", {0, 8}), (Values{0, 2, 6, 8}));
    EXPECT_EQ(reference_of("elementwise input=3 map=nearest(5)", {1, 2, 3}), (Values{1, 1, 2, 2, 3}));
    EXPECT_EQ(reference_of("max_pool input=1x1x3 kernel=2 ceil_mode=true", {-1, -2, -3}), (Values{-1, -3}));
    EXPECT_EQ(reference_of("avg_pool input=1x1x4 kernel=3 stride=2 padding=1 ceil_mode=true", {3, 3, 3, 6}),
              (Values{2, 4, 3}));
    EXPECT_EQ(reference_of("avg_pool input=1x1x2 kernel=2 padding=1 count_include_pad=false", {3, 5}),
              (Values{3, 5}));
    EXPECT_EQ(reference_of("reduce input=2x2 axes=1 kind=moments", {1, 5, 2, 3}), (Values{3, 2.5}));
    EXPECT_EQ(reference_of("reduce input=2x2 axes=1 kind=moments", {1, 5, 2, 3}, 1), (Values{0.5, 2}));
    EXPECT_EQ(reference_of("reduce input=2x3 axes=1 kind=argmax", {7, 1, 7, 9, NAN, NAN}), (Values{0, 1}));
    EXPECT_EQ(reference_of("reduce input=3 axes=0 kind=argmin_last", {1, 1, 7}), (Values{1}));
}

}  // namespace
}  // namespace tilewright
