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
    signature.source = {problem.dtype, {source_layout(problem).elements}};
    signature.result = {problem.dtype, {result_layout(problem).elements}};
    if (plan.is_autoscheduled()) {
        const Contraction &product = geometry.product;
        const auto extents = [&](int64_t ProductAxis::*extent, int64_t channels) {
            Shape shape = {product.width.*extent, product.height.*extent, product.depth.*extent};
            std::erase(shape, 1);
            shape.insert(problem.layout == Layout::channels_last ? shape.begin() : shape.end(),
                         product.groups * channels);
            shape.insert(shape.end(), product.images > 1 ? 1 : 0, product.images);
            return shape;
        };
        signature.source.extents = extents(&ProductAxis::source_extent, product.source_channels);
        signature.result.extents = extents(&ProductAxis::result_extent, product.result_channels);
    }
    signature.weight = {problem.dtype, {weight_layout(problem).elements}};
    signature.packed = {DataType::f32,
                        {plan.tile.width(), geometry.packed_rows(), geometry.product.sets * geometry.n_tiles,
                         geometry.product.points(), geometry.product.phases()}};
    if (problem.bias != Bias::none) {
        signature.bias = {problem.bias_type(), {result_shape(problem)[1]}};
    }
    return signature;
}

}  // namespace tilewright
