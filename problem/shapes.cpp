#include "problem/shapes.h"

#include "problem/dimensions.h"
#include "problem/dynamic.h"

namespace tilewright {

Shape output_shape(const Problem &problem) {
    const Sizes output = Dimensions(typical(problem)).output;
    return {output.begin(), output.end()};
}

Shape source_shape(const Problem &problem) {
    return problem.is_input_gradient() ? output_shape(problem) : problem.input;
}

Shape result_shape(const Problem &problem) {
    return problem.is_input_gradient() ? problem.input : output_shape(problem);
}

int64_t element_count(const Shape &shape) {
    return saturating_product(shape);
}

double flop_count(const Problem &problem) {
    if (!problem.is_convolution()) {
        return 0;
    }
    // Each weight is used once for each position of the output, or for `conv_transpose` of the input.
    const Shape strided = problem.op == Op::conv_transpose ? problem.input : output_shape(problem);
    const int64_t copies = problem.op == Op::conv_transpose ? element_count(problem.fusion().upsampling) : 1;
    const int64_t positions = element_count(strided) / strided[1] * copies;
    return 2.0 * static_cast<double>(positions) * static_cast<double>(element_count(problem.weight));
}

Problem without_last_axis(Problem convolution) {
    for (auto *per_axis : {&convolution.input, &convolution.weight, &convolution.stride,
                           &convolution.dilation, &convolution.output_padding}) {
        per_axis->pop_back();
    }
    convolution.padding.pop_back();
    return convolution;
}

}  // namespace tilewright
