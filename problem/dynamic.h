// Problems with a `?`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "problem/problem.h"

namespace tilewright {

std::vector<Slot> slots_of(const Problem &problem);
int64_t &number_at(Problem &problem, Slot slot);
int64_t number_at(const Problem &problem, Slot slot);

// Gives each bare `?` a value that suits the rest of the problem.
void guess_typical_numbers(Problem &problem);

// The problem at its typical sizes, with nothing left dynamic.
Problem typical(Problem problem);

// The same for a planner, which must not count on a dynamic axis having just one window. A streaming
// problem stays as it is, because which of its axes can be merged depends on which numbers are known.
Problem planned_as(const Problem &problem);

// The dynamic problem with the numbers of `sized` as its typical ones. Refuses one that differs in anything
// else.
Problem at_sizes(const Problem &dynamic, const Problem &sized);

// Whether a kernel size, stride, padding or dilation of a convolution is dynamic.
bool has_dynamic_window(const Problem &problem);

// One of the shape struct's. They are the dynamic numbers, but for the weight's axis that follows from the
// input's channels; and with a dynamic window, the three sides of a task.
struct ShapeField {
    std::string name;
    int64_t value = 0;
    std::optional<Slot> slot;
    bool shapes_weights = false;  // Packed weights serve only one value of it.
};
std::vector<ShapeField> shape_fields(const Problem &problem);

}  // namespace tilewright
