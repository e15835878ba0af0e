#include "generators/sizes.h"

#include <algorithm>

namespace tilewright {
namespace {

std::vector<SizeParameter> &parameters() {
    static std::vector<SizeParameter> made;
    return made;
}

}  // namespace

Halide::Expr i32(Size size) {
    if (size.is_known()) {
        return i32(int64_t{size});
    }
    std::vector<SizeParameter> &made = parameters();
    auto found =
        std::ranges::find_if(made, [&](const SizeParameter &one) { return one.size.is_same_as(size); });
    if (found == made.end()) {
        found = made.insert(found, {size, Halide::Param<int>("size" + std::to_string(made.size()))});
    }
    // Knowing its sign lets Halide bound products with it, and divide by it without tests.
    return size.least() >= 0 ? max(found->parameter, size.least() > 0 ? 1 : 0)
                             : Halide::Expr(found->parameter);
}

std::vector<SizeParameter> take_size_parameters() {
    return std::exchange(parameters(), {});
}

}  // namespace tilewright
