// Packing copies the weights and the bias into the order in which the register tiles read them. On the way it
// widens them to f32 or subtracts their zero points, packs K, or applies Winograd's transform, as the plan
// says.
#include <cmath>

#include "generators/ieee.h"
#include "schedules/tiled/border_view.h"
#include "schedules/tiled/exact_arithmetic.h"
#include "schedules/tiled/k_packing.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/scheduler.h"
#include "schedules/tiled/source_view.h"
#include "schedules/tiled/transforms.h"
#include "schedules/tiled/weight_reader.h"

namespace tilewright {
namespace {

using Halide::Expr;

class PackingGenerator : public KernelGenerator<PackingGenerator> {
public:
    void generate() {
        const Geometry geometry(make_contraction(problem_, plan_), plan_);
        const Contraction &product = geometry.product;
        const ExactArithmetic exact(problem_, plan_.arithmetic, get_target());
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
        const Expr output_channel =
            min(group, i32(product.groups) - 1) * i32(product.result_channels) + result_channel;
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
            const std::vector<Expr> weights = weights_of_element(
                geometry, {group, result_channel, channel.index}, tap, exists, output_channel);
            if (problem_.is_quantised()) {
                return exact.summable_weights(weights);
            }
            return geometry.packs_k() ? Halide::reinterpret<float>(Halide::concat_bits(weights))
                                      : operand(weights.front(), problem_, get_target());
        };
        const auto at = [&](const AxisIndices &in_tile) {
            return std::vector<Expr>{s.lane, in_tile[0], in_tile[1], in_tile[2], s.k, s.tile, s.phase};
        };
        const AxisIndices in_tile = {s.in_tile[0], s.in_tile[1], s.in_tile[2]};
        s.taps = Halide::Func("taps");
        s.taps(at(in_tile)) = weight_at(in_tile);
        // Weights are transformed only once, so the transform can afford f64.
        s.transform = define_transform("weight", product, &WinogradMatrices::weight, s, s.lane,
                                       {s.k, s.tile, s.phase}, [&](const AxisIndices &tap) {
                                           const Expr value = s.taps(at(tap));
                                           return geometry.is_exact() ? value : Halide::cast<double>(value);
                                       });
        const Expr weight = geometry.is_winograd()
                                ? s.transform.back().func(at(point_indices(product, s.point)))
                                : s.taps(at({0, 0, 0}));

        // The rows are chosen by their bits, since Halide would not keep a NaN.
        Expr bits = bits_of(problem_.is_quantised() ? exact.element(weight) : cast<float>(weight));
        const Expr is_last_row = s.k == i32(geometry.packed_rows()) - 1;
        if (plan_.arithmetic.flushes()) {
            bits = select(is_last_row, bits_of(cast<float>(least_weight_exponent())), bits);
        } else if (plan_.arithmetic.multiplies_bytes()) {
            define_filter_sums(s, geometry, exact);
            bits =
                select(is_last_row, s.filter_sums(min(s.lane, i32(plan_.tile.n) - 1), s.tile, s.phase), bits);
        }
        out("packed")(s.lane, s.k, s.tile, s.point, s.phase) =
            Halide::reinterpret<float>(select(s.k == 0, bias_bits(output_channel), bits));

        bound({"weight", "packed"});
        s.packed = out("packed");
        tilewright::schedule(s, geometry);
    }

private:
    static Expr bits_of(const Expr &value) { return Halide::reinterpret<uint32_t>(value); }

    // Gives the weights that share one element of K, whose number is `channels.source`. They are as they are
    // stored, or less their zero point if they are quantised. Those that do not exist are zero.
    std::vector<Expr> weights_of_element(const Geometry &geometry, const WeightChannels &channels,
                                         const SpatialIndex &tap, const Expr &exists,
                                         const Expr &output_channel) {
        const Contraction &product = geometry.product;
        const int count = i32(plan_.arithmetic.k_per_instruction);
        const Expr group_channels = i32(make_contraction(problem_).source_channels);
        std::vector<Expr> weights;
        for (int which = 0; which < count; ++which) {
            const Expr index = count * channels.source + which;
            const Expr is_there =
                may_be(product.spare_channels)
                    ? exists && index < i32(product.source_channels * count - product.spare_channels)
                    : exists;
            // Halide bounds each coordinate alone, so a spare channel must not lead past the last tap.
            const Expr offset =
                product.width_in_k
                    ? weight_offset(
                          problem_, {channels.group, channels.result, index % group_channels},
                          {tap[0], tap[1], min(index / group_channels, i32(product.width_in_k->taps) - 1)})
                    : weight_offset(problem_, {channels.group, channels.result, index}, tap);
            Expr weight = in("weight")(select(is_there, offset, 0));
            if (problem_.is_quantised()) {
                weight =
                    read_centred_weight(problem_, weight, in_if_any("weight_zero_point"), output_channel);
            }
            weights.push_back(filled_unless(is_there, weight, 0));
        }
        return weights;
    }

    Expr bias_bits(const Expr &output_channel) {
        if (!has("bias")) {
            return Expr(0U);
        }
        const Expr stored = in_if_any("bias")(output_channel);
        if (problem_.is_quantised()) {
            return bits_of(stored);
        }
        // The kernel rounds its results with `narrow_plain`, and an f32 bias could hold any NaN.
        const Expr bias = widen(stored, problem_.bias_type(), get_target());
        return bits_of(ieee::choose(ieee::is_nan(bias), ieee::constant(NAN), bias));
    }

    void define_filter_sums(PackingStages &s, const Geometry &geometry, const ExactArithmetic &exact) const {
        const int k_lanes = i32(plan_.tile.k_lanes);
        const Halide::RDom r(0, k_lanes, 1, i32(geometry.packed_rows()) - 2, "row");
        s.filter_sums = Halide::Func("filter_sums");
        s.filter_sums(s.lane, s.tile, s.phase) += ExactArithmetic::sum_of_bytes(
            exact.element(s.taps(s.lane * k_lanes + r.x, 0, 0, 0, r.y, s.tile, s.phase)));
    }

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
