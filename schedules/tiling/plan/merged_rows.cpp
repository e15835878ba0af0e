#include "schedules/tiling/plan/merged_rows.h"

#include "problem/shapes.h"
#include "problem/validate.h"

namespace tilewright {

bool can_merge_rows(const Convolution &problem) {
    const auto is_pointwise = [](const ConvAxis &axis) {
        return axis.kernel == 1 && axis.stride == 1 && axis.padded_input() == axis.input &&
               axis.output_padding == 0;
    };
    const bool has_border = problem.kind == Convolution::grad_input && problem.mode != PadMode::constant;
    return problem.spatial_rank() == 3 && !problem.is_dynamic() && problem.layout != Layout::ascend &&
           !has_border && problem.fusion.upsampling.empty() && problem.depth().kernel > 1 &&
           is_pointwise(problem.height()) && is_pointwise(problem.width()) &&
           problem.height().input <= max_axis_extent / problem.width().input;
}

Convolution with_merged_rows(Convolution problem) {
    problem.input[3] *= problem.input[4];
    problem.drop_last_axis();
    return problem;
}

}  // namespace tilewright
