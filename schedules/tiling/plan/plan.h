// What every planner returns: the decisions that turn one problem into loops. Each kind of kernel has its own
// kind of plan.
//
// To add a kind, give its struct a header, say there which ops it `serves` and which `word` names it, and
// list it below. Code that handles every kind has an overload for each op and plan that go together, so the
// compiler then names each place that needs one more.
#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "problem/problem.h"
#include "schedules/tiling/plan/attention_plan.h"
#include "schedules/tiling/plan/convolution_plan.h"
#include "schedules/tiling/plan/definition_plan.h"
#include "schedules/tiling/plan/interpolation_plan.h"
#include "schedules/tiling/plan/pad_plan.h"
#include "schedules/tiling/plan/recurrent_plan.h"
#include "schedules/tiling/plan/sequential_plan.h"
#include "schedules/tiling/plan/streaming_plan.h"
#include "schedules/tiling/plan/weight_gradient_plan.h"

namespace tilewright {

// clang-format off
struct Plan : std::variant<
    ConvolutionPlan, WeightGradientPlan, PadPlan, AttentionPlan,
    SweepPlan, ReducePlan, InterpolationPlan, RecurrentPlan,
    SequentialPlan,
    DefinitionPlan
> {
    // clang-format on
    using variant::variant;

    std::string schedule;  // The name of the planner that made it.

    // The word that users know its algorithm by, as in `direct` or `gather`.
    std::string_view algorithm_name() const;
    bool is_winograd() const;
    bool has_fallback() const;  // Whether some sources need a second pass, of direct sums in f32.
    bool is_autoscheduled() const;

    bool operator==(const Plan &) const = default;
};

// Calls `visit` with the op and the plan, each in its own type. It refuses a plan that is for other ops.
template <typename Result = void, typename Visit>
Result visit_together(const Problem &problem, const Plan &plan, const Visit &visit) {
    const auto together = [&]<typename Kind, typename PlanKind>(const Kind &op,
                                                                const PlanKind &own) -> Result {
        if constexpr (PlanKind::template serves<Kind>) {
            return visit(op, own);
        } else {
            refuse("algorithm={}: is not for {}", plan.algorithm_name(), op.name());
        }
    };
    return std::visit(together, problem, plan);
}

// A plan that was read from a plan file or a tuning record.
struct StoredPlan {
    Problem problem;
    Plan plan;
    std::string name{};  // Only the plans of a list have names.
};

}  // namespace tilewright
