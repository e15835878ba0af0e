#include "problem/ops/sequential.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {

void Sequential::check(int64_t /*most_elements*/) const {
    require(*this, layout == Layout::channels_first, "layout", "this op's tensors are row-major");
    for (const auto &[holds, key, words] : own_rules()) {
        require(*this, holds != 0, key, words);
    }
    check_operands_are_flat(*this);
}

std::vector<ShapeRule> Sequential::rules() const {
    std::vector<ShapeRule> all;
    for (const Rule &rule : own_rules()) {
        all.push_back({rule.holds, "TW_BAD_SIZE"});
    }
    return all;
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

void visit_count(Keys &keys, std::string_view name, int64_t &count, std::string_view example, int64_t least) {
    keys.key({name, example.empty() ? "0" : "",
              [&](std::string_view text) { count = keys.read_number(text); },
              [&] { return keys.number_text(count); }, example});
    keys.allow_dynamic(count, {.name = std::string(name), .least = least, .needs_typical_value = true});
}

}  // namespace tilewright
