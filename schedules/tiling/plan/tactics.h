// The rules of thumb behind a plan's finer choices. They are too small to be worth a search, so every planner
// shares these rules, and so does a stored plan that does not give its own tactics.
#pragma once

#include "schedules/tiling/plan/gradient_geometry.h"

namespace tilewright {

struct Plan;
struct Problem;

// These read only the sizes of the geometry that do not themselves depend on the tactics.
ConvolutionPlan::Tactics usual_tactics(const Geometry &geometry);
WeightGradientPlan::Tactics usual_tactics(const GradientGeometry &geometry);

// Records the usual tactics in a valid plan, unless it has its own.
Plan with_tactics(const Problem &problem, Plan plan);

}  // namespace tilewright
