#include "network/sized_problem.h"

#include "problem/dimensions.h"
#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "support/refusal.h"

namespace tilewright::network {

// The parser sees formula number i as `?i`, and so tells which slots each one fills.
SizedProblem SizedProblem::parse(std::string_view text, Unknowns &unknowns) {
    if (text.find('?') != std::string_view::npos) {
        refuse("a network has no '?'; declare a size, and name it in braces");
    }
    std::string plain;
    Sizes formulas;
    for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
        const size_t end = std::min(text.find('}', open), text.size() - 1) + 1;
        const Size size = unknowns.parse(text.substr(open, end - open));
        plain += fmt::format("{}?{}", text.substr(0, open), formulas.size());
        formulas.push_back(size);
        text.remove_prefix(end);
        if (text.find_first_of("0123456789{") == 0) {
            refuse("a number follows a formula");
        }
    }
    SizedProblem sized = {parse_unvalidated(plain + std::string(text)), {}};
    for (const auto &[slot, is_hinted] : std::map(sized.problem.dynamic)) {
        const int64_t index = number_at(sized.problem, slot);
        if (index < 0 || index >= std::ssize(formulas)) {
            refuse("a formula cannot take a sign");
        }
        sized.set(slot, formulas[index], unknowns);
    }
    return sized;
}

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

Sizes SizedProblem::output_shape() const {
    Sizes shape = Dimensions(problem).output;
    for (Size &extent : shape) {
        // The problem's own rules make each extent positive, so its formula need not.
        const Formula *formula = extent.formula();
        const bool is_guarded =
            formula != nullptr && formula->op == Size::Op::greater && formula->operands[1].is(1);
        extent = canonical(in_network(is_guarded ? formula->operands[0] : extent));
    }
    return shape;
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
