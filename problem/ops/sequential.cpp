#include "problem/ops/sequential.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {

void Sequential::check(int64_t /*most_elements*/) const {
    require(*this, layout == Layout::channels_first, "layout", "this op's tensors are row-major");
    check_own_rules(*this);
    check_operands_are_flat(*this);
}

Sizes Sequential::output_sizes() const {
    const std::vector<Operand> tensors = operands();
    return std::ranges::find(tensors, Role::result, &Operand::role)->shape;
}

DataType Sequential::result_type() const {
    const std::vector<Operand> tensors = operands();
    return std::ranges::find(tensors, Role::result, &Operand::role)->type;
}

Sequential::Rule Sequential::computes() const {
    return {dtype == DataType::f32 || is_integer(dtype) ? 1 : 0, "dtype", "must be f32, u8, i8, i32 or i64"};
}

}  // namespace tilewright
