#include "network/sized_problem.h"

#include "problem/dynamic.h"
#include "problem/shapes.h"

namespace tilewright::network {

Size SizedProblem::get(Slot slot) const {
    return sizes.contains(slot) ? sizes.at(slot) : Size(number_at(problem, slot));
}

Problem SizedProblem::at(const Shape &unknowns) const {
    Problem sized = problem;
    for (const auto &[slot, size] : sizes) {
        number_at(sized, slot) = value_at(size, unknowns);
    }
    return sized;
}

void SizedProblem::set(Slot slot, Size size, const Unknowns &unknowns) {
    const Size plain = canonical(size);
    number_at(problem, slot) = unknowns.typical(plain);
    if (plain.is_known()) {
        problem.dynamic.erase(slot);
        sizes.erase(slot);
    } else {
        problem.dynamic[slot] = true;
        sizes[slot] = plain;
    }
}

void SizedProblem::set_all(Slot::Key key, const Sizes &values, const Unknowns &unknowns) {
    for (int i = 0; i < std::ssize(values); ++i) {
        set({key, i}, values[i], unknowns);
    }
}

Size SizedProblem::in_network(Size size) const {
    if (size.is_known()) {
        return size;
    }
    const Sizes values = fields();
    return substituted(size, [&](int64_t field) { return values.at(field); });
}

Sizes SizedProblem::shape_of(const Operand &operand) const {
    Sizes shape = operand.shape;
    if (operand.role == Role::weight || (problem.is_weight_gradient() && operand.role == Role::result)) {
        // One of a weight's extents is no field of the kernel's shape, so only its slot has its formula.
        for (int axis = 0; axis < std::ssize(shape); ++axis) {
            shape[axis] = get({Slot::weight, axis});
        }
        return shape;
    }
    for (Size &extent : shape) {
        // The problem's own rules make each extent positive, so its formula need not.
        const Formula *formula = extent.formula();
        const bool is_guarded =
            formula != nullptr && formula->op == Size::Op::greater && formula->operands[1].is(1);
        extent = canonical(in_network(is_guarded ? formula->operands[0] : extent));
    }
    return shape;
}

std::vector<TensorType> SizedProblem::results() const {
    std::vector<TensorType> all;
    for (const Operand &operand : call_operands(problem)) {
        if (operand.is_written() && !operand.is_absent()) {
            all.push_back({shape_of(operand), operand.type});
        }
    }
    return all;
}

void SizedProblem::merge_pointwise_axes(const Unknowns &unknowns) {
    const auto is_one = [](int64_t number) { return number == 1; };
    const auto is_input = [](const auto &entry) { return entry.first.key == Slot::input; };
    if (problem.op != Op::conv || !problem.fusion().upsampling.empty() ||
        !std::ranges::all_of(sizes, is_input) ||
        !std::ranges::all_of(std::span(problem.weight).subspan(2), is_one) ||
        !std::ranges::all_of(problem.stride, is_one) ||
        problem.padding != std::vector<Padding>(problem.padding.size())) {
        return;
    }
    for (int axis = problem.spatial_rank() + 1; axis > 2; --axis) {
        set({Slot::input, axis - 1}, get({Slot::input, axis - 1}) * get({Slot::input, axis}), unknowns);
        set({Slot::input, axis}, 1, unknowns);
        problem = without_last_axis(problem);
    }
}

Sizes SizedProblem::fields() const {
    Sizes values;
    for (const ShapeField &field : shape_fields(problem)) {
        values.push_back(field.slot ? get(*field.slot) : Size(field.value));
    }
    return values;
}

}  // namespace tilewright::network
