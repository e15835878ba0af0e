// Dynamic problems, in which a `?` leaves some numbers to run time.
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

// Returns the sizes that a planner works with. They are the typical ones, except that a dynamic axis gets at
// least two windows, so that the plan cannot count on there being just one.
Problem planned_as(const Problem &problem);

// Returns the dynamic problem with the numbers of `sized` as its typical ones. Refuses a `sized` that differs
// from it in anything but its dynamic numbers.
Problem at_sizes(const Problem &dynamic, const Problem &sized);

// Whether a kernel size, stride, padding or dilation of a convolution is dynamic.
bool has_dynamic_window(const Problem &problem);

// One field of the shape struct that a dynamic kernel takes. There is a field for each dynamic number, except
// for the weight's axis that follows from the input's channels. A dynamic window adds three more, for the
// sides of a task.
struct ShapeField {
    std::string name;
    int64_t value = 0;
    std::optional<Slot> slot;
    bool shapes_weights = false;  // If this is true, packed weights serve only one value of the field.
};
std::vector<ShapeField> shape_fields(const Problem &problem);

}  // namespace tilewright
