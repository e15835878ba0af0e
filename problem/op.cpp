#include "problem/op.h"

#include "problem/dynamic.h"
#include "problem/operands.h"

namespace tilewright {

std::vector<ShapeRule> Op::rules() const {
    std::vector<ShapeRule> all;
    for (const Rule &rule : own_rules()) {
        all.push_back({rule.holds, "TW_BAD_SIZE"});
    }
    return all;
}

void Op::guess(const Guesser &guesser) {
    for (size_t axis = 0; axis < input.size(); ++axis) {
        guesser.guess_extent(axis, 1);
    }
}

std::vector<ShapeField> Op::extra_fields() const {
    return {};
}

std::vector<Operand> Op::weights() const {
    return {};
}

}  // namespace tilewright
