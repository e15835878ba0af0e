// pad shifts the input, and fills what that uncovers as its mode says:
//
//   output(x) = input(x - padding)   where that lies inside the input, and otherwise
//                                    the fill value, or the element that the mode maps it to
//
// A negative padding crops. The elements move as bits, so that even a NaN comes out as it went in.
#include "generators/coordinates.h"
#include "generators/definitions.h"
#include "generators/numerics.h"
#include "generators/padding.h"

namespace tilewright {

using Halide::Func;

Func pad(const Problem &given, const Func &input) {
    const auto &problem = given.get<Pad>();
    const Dimensions sizes(problem);
    const Point x = variables(sizes.input.size());

    // A circular pad wraps around what cropping has left. The other modes see the whole input.
    Point padding;
    Halide::Region kept;
    for (size_t axis = x.size(); axis-- > 0;) {
        const auto &[begin, end] = sizes.padding[axis];
        const bool crops_first = problem.mode == PadMode::circular;
        const Size first = crops_first ? greater(0 - begin, 0) : Size(0);
        const Size cut_from_end = crops_first ? greater(0 - end, 0) : Size(0);
        kept.emplace_back(i32(first), i32(sizes.input[axis] - cut_from_end - first));
        padding.push_back(i32(begin));
    }

    const Halide::Expr element = padded(input, kept, problem.mode, problem.value)(x - padding);
    Func output("output");
    output(x) =
        element.type() == element_type(problem.dtype) ? element : rounded(widened(element), problem.dtype);
    return output;
}

}  // namespace tilewright
