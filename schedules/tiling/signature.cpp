#include "schedules/tiling/signature.h"

#include "problem/layout.h"
#include "problem/shapes.h"
#include "schedules/tiling/gather.h"
#include "schedules/tiling/geometry.h"

namespace tilewright {

Signature make_signature(const Problem &problem, const Plan &plan) {
    Signature signature;
    if (problem.is_pad()) {
        const Gather gather = make_gather(problem);
        const auto buffer = [&](const Patch &extents) {
            return BufferShape{problem.dtype, {extents.columns, extents.rows, extents.planes}};
        };
        signature.source = buffer(gather.source_extents());
        signature.result = buffer(gather.result_extents());
        signature.folds = fold_count(gather, plan.fold);
        return signature;
    }
    const Geometry geometry(make_contraction(problem, plan), plan);
    signature.source = {problem.dtype, {source_layout(problem).elements, 1, 1}};
    signature.result = {problem.dtype, {result_layout(problem).elements, 1, 1}};
    signature.weight = {problem.dtype, {weight_layout(problem).elements, 1, 1}};
    signature.packed = {DataType::f32, {plan.tile.width(), geometry.packed_rows(), geometry.packed_tiles()}};
    if (problem.bias != Bias::none) {
        signature.bias = {problem.bias_type(), {result_shape(problem)[1], 1, 1}};
    }
    return signature;
}

}  // namespace tilewright
