#include "problem/shapes.h"

#include "problem/problem.h"

namespace tilewright {

Shape output_shape(const Op &op) {
    const Sizes output = op.is_dynamic() ? typical(problem_of(op))->output_sizes() : op.output_sizes();
    return {output.begin(), output.end()};
}

Shape source_shape(const Op &op) {
    return op.is_input_gradient() ? output_shape(op) : op.input;
}

Shape result_shape(const Op &op) {
    return op.is_input_gradient() ? op.input : output_shape(op);
}

}  // namespace tilewright
