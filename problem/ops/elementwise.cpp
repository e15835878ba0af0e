#include "problem/ops/elementwise.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {

bool Elementwise::blends() const {
    return std::ranges::any_of(
        map, [](const AxisMap &axis) { return axis.kind == MapKind::linear || axis.crops(); });
}

void Elementwise::visit_own(Keys &keys) {
    visit_map(map, input, keys);
    visit_steps(chain, *this, keys);
}

void Elementwise::check_own() const {
    constexpr int most_linear_axes = 3;
    require(*this, std::ranges::count(map, MapKind::gather, &AxisMap::kind) <= 1, "map",
            "only one axis may be gathered");
    require(*this, std::ranges::count(map, MapKind::linear, &AxisMap::kind) <= most_linear_axes, "map",
            fmt::format("at most {} axes may be linear", most_linear_axes));
    for (const StepOperand &operand : chain.operands) {
        const bool has_channels =
            operand.kind == StepOperand::channel || operand.kind == StepOperand::image_channel;
        require(*this, !has_channels || input.size() > 1, "steps",
                "the channels are axis 1, and the input has only one axis");
    }
}

Sizes Elementwise::output_sizes() const {
    const SizeOf size(*this);
    Sizes output;
    for (size_t axis = 0; axis < input.size(); ++axis) {
        output.push_back(size(map[axis].kind == MapKind::same ? input[axis] : map[axis].extent));
    }
    return output;
}

std::vector<Operand> Elementwise::operands() const {
    std::vector<Operand> all = Streaming::operands();
    const Operand output = all.back();
    all.pop_back();
    for (size_t axis = 0; axis < map.size(); ++axis) {
        if (map[axis].kind == MapKind::gather) {
            all.push_back(dense_operand("indices", Role::indices, DataType::i32, {output.shape[axis]}));
        }
    }
    add_step_operands(all, "operand", chain, output.shape, layout, SizeOf(*this));
    all.push_back(output);
    return all;
}

std::vector<AxisReading> Elementwise::readings() const {
    const SizeOf size(*this);
    std::vector<AxisReading> all(map.size());
    std::ranges::transform(map, all.begin(),
                           [&](const AxisMap &axis) { return AxisReading{.map = sized(axis, size)}; });
    return all;
}

}  // namespace tilewright
