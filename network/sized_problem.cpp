#include "network/sized_problem.h"

#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "problem/validate.h"

namespace tilewright::network {

void validate_layer(const Op &op) {
    validate(typical(problem_of(op)), most_planned_elements);
    if (op.is_dynamic()) {
        op.check_dynamic();
    }
}

Size SizedProblem::get(const int64_t &number) const {
    const auto found = sizes.empty() ? sizes.end() : sizes.find(slot_of(problem, number));
    return found != sizes.end() ? found->second : Size(number);
}

Problem SizedProblem::at(const Shape &unknowns) const {
    Problem sized = problem;
    for (const Number &number : dynamic_numbers(sized)) {
        *number.value = value_at(sizes.at(number.slot), unknowns);
    }
    return sized;
}

void SizedProblem::set(int64_t &number, Size size, const Unknowns &unknowns) {
    const Size plain = canonical(size);
    number = unknowns.typical(plain);
    if (!plain.is_known()) {
        const Slot slot = slot_of(problem, number);
        problem->dynamic[slot] = true;
        sizes[slot] = plain;
    } else if (!sizes.empty()) {
        const Slot slot = slot_of(problem, number);
        problem->dynamic.erase(slot);
        sizes.erase(slot);
    }
}

void SizedProblem::set(Shape &numbers, const Sizes &values, const Unknowns &unknowns) {
    numbers.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
        set(numbers[i], values[i], unknowns);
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
    if (const auto *convolution = problem.as<Convolution>();
        convolution != nullptr &&
        operand.role == (convolution->is_weight_gradient() ? Role::result : Role::weight)) {
        // One of a weight's extents is no field of the kernel's shape, so only its slot has its formula.
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            shape[axis] = get(convolution->weight[axis]);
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
    for (const Operand &operand : problem->operands()) {
        if (operand.is_written() && !operand.is_absent()) {
            all.push_back({shape_of(operand), operand.type});
        }
    }
    return all;
}

bool SizedProblem::depends_on_found(const Unknowns &unknowns) const {
    return std::ranges::any_of(sizes, [&](const auto &entry) { return unknowns.stage(entry.second) > 0; });
}

Emptiness SizedProblem::emptiness(const Unknowns &unknowns) const {
    Emptiness empty;
    if (problem->takes_empty_tensors() || !depends_on_found(unknowns)) {
        return empty;
    }
    std::vector<Operand> tensors = problem->operands();
    std::ranges::copy(problem->weights(), std::back_inserter(tensors));
    std::set<const Formula *> seen;
    // The results come first, so that an op whose other extents are all theirs gets the same formula twice.
    std::ranges::partition(tensors, &Operand::is_written);
    for (const Operand &tensor : tensors) {
        for (const Size extent : shape_of(tensor)) {
            if (unknowns.stage(extent) > 0 && seen.insert(extent.formula()).second) {
                empty.of_any = greater(empty.of_any, below(extent, 1));
            }
        }
        empty.of_result = tensor.is_written() ? empty.of_any : empty.of_result;
    }
    return empty;
}

void SizedProblem::merge_pointwise_axes(const Unknowns &unknowns) {
    const auto is_one = [](int64_t number) { return number == 1; };
    const auto is_input = [](const auto &entry) { return entry.first.key == "input"; };
    auto &convolution = problem.get<Convolution>();
    if (convolution.kind != Convolution::forward || !convolution.fusion.upsampling.empty() ||
        !std::ranges::all_of(sizes, is_input) ||
        !std::ranges::all_of(std::span(convolution.weight).subspan(2), is_one) ||
        !std::ranges::all_of(convolution.stride, is_one) ||
        convolution.padding != std::vector<Padding>(convolution.padding.size())) {
        return;
    }
    for (Shape &input = convolution.input; input.size() > 3; convolution.drop_last_axis()) {
        int64_t &merged = input[input.size() - 2];
        set(merged, get(merged) * get(input.back()), unknowns);
        set(input.back(), 1, unknowns);
    }
}

Sizes SizedProblem::fields() const {
    Sizes values;
    for (const ShapeField &field : shape_fields(problem)) {
        values.push_back(field.slot ? sizes.at(*field.slot) : Size(field.value));
    }
    return values;
}

}  // namespace tilewright::network
