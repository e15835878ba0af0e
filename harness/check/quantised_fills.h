// The data on which `check` tries a quantised convolution. Its sums must be equal, so these fills aim at the
// places where a narrow integer could overflow or saturate.
#pragma once

#include "harness/check/dice.h"
#include "harness/check/tensor.h"

namespace tilewright {

// Each public function fills operands that already have their shapes, and draws any zero points among them.
class QuantisedFiller {
public:
    QuantisedFiller(const Convolution &problem, Operands &operands, uint64_t seed)
        : problem_(problem), operands_(operands), dice_(seed) {}

    // The sums are small, so that steps do not saturate them, and often meet ties.
    void near_zero_points();

    // The steps' first operand in f32 is made small enough to scale a typical sum into a byte.
    void whole_ranges();

    // The bias takes any i32, so some sums wrap around.
    void ends_of_ranges();

    // All of a filter's products are equal, and as large as they can be over `Divisor`.
    template <int Divisor>
    void largest_sums() {
        equal_products(Divisor);
    }

    // A transform's values are largest where the ends of the range follow the signs of one of its rows. Each
    // axis has random stripes, so that some tiles and some filters do.
    void stripes();

private:
    void equal_products(int divisor);
    float any_of(DataType type);
    float end_of(DataType type);

    // Each draws the zero points that the problem does not state, and gives them all.
    template <typename Draw>
    float input_zero_point(Draw draw);
    template <typename Draw>
    std::vector<float> weight_zero_points(Draw draw);

    void stripe(Tensor &tensor, DataType type);

    const Convolution &problem_;
    Operands &operands_;
    Dice dice_;
};

}  // namespace tilewright
