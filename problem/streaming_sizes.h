// The numbers of a streaming problem that may be left to run time, and the shapes that follow from them.
#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "problem/size.h"

namespace tilewright {

using SizedAxisMap = BasicAxisMap<Size>;

// The slots that follow those of the input's shape, and the number in one of them.
std::vector<Slot> streaming_slots(const Problem &problem);
int64_t &streaming_number_at(Problem &problem, Slot slot);
int64_t least_streaming_number(const Problem &problem, Slot slot);
std::string streaming_field_name(const Problem &problem, Slot slot);

// An elementwise problem's map; any other op's is `same` on every axis.
std::vector<SizedAxisMap> sized_map(const Problem &problem);

// It is less than 1 where the window does not fit.
Size pooled_extent(Size input, const PoolAxis &axis, bool ceil_mode);

Sizes streaming_output_shape(const Problem &problem, const Sizes &input);

}  // namespace tilewright
