// Packing copies the weights and the bias into the order in which the register tiles read them. On the way it
// widens them to f32, packs K, or applies Winograd's transform, as the plan says.
#include <cmath>

#include "generators/ieee.h"
#include "schedules/tiled/border_view.h"
#include "schedules/tiled/k_packing.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/scheduler.h"
#include "schedules/tiled/source_view.h"
#include "schedules/tiled/transforms.h"

namespace tilewright {
namespace {

using Halide::Expr;

class PackingGenerator : public KernelGenerator<PackingGenerator> {
public:
    void generate() {
        const Geometry geometry(make_contraction(problem_, plan_), plan_);
        const Contraction &product = geometry.product;
        PackingStages s;

        // First, find the result channel that this lane belongs to.
        const int k_lanes = i32(plan_.tile.k_lanes);
        const Expr in_tile_n = k_lanes == 1 ? s.lane : select(s.k == 0, s.lane, s.lane / k_lanes);
        const Expr n_tile = s.tile % i32(geometry.n_tiles);
        const Expr n = geometry.last_tile_moves_back() ? channel_in_tile(geometry, n_tile, in_tile_n).index
                                                       : n_tile * i32(plan_.tile.n) + in_tile_n;
        const Expr set = s.tile / i32(geometry.n_tiles);
        const Expr group = geometry.is_depthwise() ? n : set;
        const Expr n_in_set = geometry.is_depthwise() ? set : n;
        const Expr result_channel = n_in_set % i32(product.result_channels);
        const StridePhase phase(product, s.phase,
                                n_in_set / i32(product.result_channels) % i32(product.phases_in_n));

        // Then find the tap and the source channel that this row of K stands for.
        const Expr k = (s.k - 1) * k_lanes + s.lane % k_lanes;
        const Expr slice = k / i32(geometry.channel_run);
        const Expr chunk = slice / i32(product.window_taps());
        const Expr column_tap = slice % i32(product.width.taps);
        const Expr row_tap = slice / i32(product.width.taps) % i32(product.height.taps);
        const Expr depth_tap = chunk / i32(geometry.runs);
        const SourceChannel channel = channel_in_run(geometry, chunk, k % i32(geometry.channel_run));

        // The weight's first axis counts the channels of all groups, and its second those of one group.
        const Expr group_channels = i32(make_contraction(problem_).source_channels);
        const auto offset_of = [&](const Expr &source_channel, const SpatialIndex &tap) {
            const bool forward = problem_.kind == Convolution::forward;
            return element_at(weight_layout(problem_),
                              forward ? group * i32(product.result_channels) + result_channel
                                      : group * group_channels + source_channel,
                              forward ? source_channel : result_channel, tap[0], tap[1], tap[2])
                .front();
        };
        const TileFunction weight_at = [&](const AxisIndices &in_tile) {
            const Expr z = depth_tap + in_tile[2] * i32(product.depth.position_step);
            const Expr y = row_tap + in_tile[1] * i32(product.height.position_step);
            const Expr x = column_tap + in_tile[0] * i32(product.width.position_step);
            const SpatialIndex tap = plan_.is_border_pass() ? border_tap(Border(problem_, plan_), z)
                                                            : SpatialIndex{phase.depth.kernel_index(z),
                                                                           phase.height.kernel_index(y),
                                                                           phase.width.kernel_index(x)};
            const Expr exists = s.k > 0 && k < i32(geometry.k) && n < i32(product.n) && channel.exists &&
                                phase.depth.has_tap(z) && phase.height.has_tap(y) && phase.width.has_tap(x);
            const auto stored = [&](const Expr &index) -> Expr {
                if (!product.width_in_k) {
                    return in("weight")(select(exists, offset_of(index, tap), 0));
                }
                const Expr column = index / group_channels;
                const Expr is_in_row = exists && column < i32(product.width_in_k->taps);
                const Expr offset = offset_of(index % group_channels, {tap[0], tap[1], column});
                return select(is_in_row, in("weight")(select(is_in_row, offset, 0)), 0);
            };
            return strict_float(
                select(exists,
                       geometry.packs_k() ? k_packed(stored(2 * channel.index), stored(2 * channel.index + 1))
                                          : operand(stored(channel.index), problem_, get_target()),
                       0.0F));
        };
        const auto at = [&](const AxisIndices &in_tile) {
            return std::vector<Expr>{s.lane, in_tile[0], in_tile[1], in_tile[2], s.k, s.tile, s.phase};
        };
        const AxisIndices in_tile = {s.in_tile[0], s.in_tile[1], s.in_tile[2]};
        s.taps = Halide::Func("taps");
        s.taps(at(in_tile)) = weight_at(in_tile);
        // Weights are transformed only once, so the transform can afford f64.
        s.transform =
            define_transform("weight", product, &WinogradMatrices::weight, s, s.lane, {s.k, s.tile, s.phase},
                             [&](const AxisIndices &tap) { return Halide::cast<double>(s.taps(at(tap))); });
        Expr weight = geometry.is_winograd()
                          ? Halide::cast<float>(s.transform.back().func(at(point_indices(product, s.point))))
                          : s.taps(at({0, 0, 0}));

        if (geometry.packs_k()) {
            weight =
                select(s.k == i32(geometry.packed_rows()) - 1, cast<float>(least_weight_exponent()), weight);
        }

        Expr bias = 0.0F;
        if (has("bias")) {
            const Expr index =
                min(group, i32(product.groups) - 1) * i32(product.result_channels) + result_channel;
            bias = widen(in("bias")(index), problem_.bias_type(), get_target());
            // The kernel rounds its results with `narrow_plain`, and an f32 bias could hold any NaN.
            bias = ieee::choose(ieee::is_nan(bias), ieee::constant(NAN), bias);
            bound({"bias"});
        }
        out("packed")(s.lane, s.k, s.tile, s.point, s.phase) = strict_float(select(s.k == 0, bias, weight));

        bound({"weight", "packed"});
        s.packed = out("packed");
        tilewright::schedule(s, geometry);
    }

private:
    Expr least_weight_exponent() {
        const MagnitudeScan scan(1, shape_of("weight").elements());
        ScanStages stages;
        define_least_exponents(stages, scan, [&](const BufferIndex &at) -> Expr { return in("weight")(at); });
        tilewright::schedule(stages, scan);
        return stages.exponent(0);
    }
};

}  // namespace

GeneratedPipeline generate_packing(const Convolution &problem, const ConvolutionPlan &plan,
                                   const PipelineRequest &request) {
    return PackingGenerator::build(problem, plan, request);
}

}  // namespace tilewright
