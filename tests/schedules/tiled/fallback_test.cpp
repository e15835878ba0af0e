// What the guard leaves to the fallback, and what it must not.
#include "tests/tool.h"

namespace tilewright {
namespace {

class Fallback : public Tool {
protected:
    void expect_to_pass(const std::string &problem) const {
        EXPECT_TRUE(contains(succeed({"check", problem, "--schedule=winograd", "--seed=1230"}), "1 passed"));
    }
};

TEST_F(Fallback, TakesNoNanThatAStepMadeForAMark) {
    expect_to_pass("conv input=3x91x8 weight=2x91x2 padding=1:0 steps=rsqrt");
}

// Twelve channels leave four to a scalar loop, which Halide trims.
TEST_F(Fallback, KeepsAnInfiniteMean) {
    expect_to_pass("conv input=1x6x9 weight=12x1x2 groups=6 moments=1 dtype=bf16");
}

// A release chose this large transform when input gradients had a looser bound. A plan holds no ratio, so
// the guard derives today's.
TEST_F(Fallback, HoldsAStoredPlanOfAnInputGradientToTheOneBound) {
    const std::string file = source_path("tests/data/stored/gradient-plans-1.json");
    EXPECT_TRUE(contains(succeed({"check", "--schedule", file}), "1 passed"));
}

}  // namespace
}  // namespace tilewright
