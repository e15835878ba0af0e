// This is the tuned form of conv, conv_grad_input and conv_transpose. It computes what their definitions in
// generators/ do, as the matrix product that contraction.h describes, and its variables name tiles in place
// of pixels (see stages.h). That lets a tile run across the ends of rows, and leaves Halide's bounds
// inference nothing to overestimate.
#include <algorithm>
#include <memory>

#include "generators/ieee.h"
#include "problem/operands.h"
#include "schedules/passes/dot_products.h"
#include "schedules/passes/skipping.h"
#include "schedules/tiled/border_view.h"
#include "schedules/tiled/convolution_stages.h"
#include "schedules/tiled/fused_steps.h"
#include "schedules/tiled/k_packing.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/prefetching.h"
#include "schedules/tiled/product.h"
#include "schedules/tiled/scheduler.h"
#include "schedules/tiled/source_view.h"
#include "support/integers.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;

// Tells whether a tap meets anything but zero padding, at any position from `first` to `last`.
Expr meets_source(const AxisPhase &phase, const Expr &first, const Expr &last, const Expr &tap) {
    return phase.source_index(last, tap) >= 0 &&
           phase.source_index(first, tap) < i32(phase.axis().source_extent);
}

class ConvolutionGenerator : public KernelGenerator<ConvolutionGenerator> {
public:
    void generate() {
        geometry_ = std::make_unique<Geometry>(make_contraction(problem_, plan_), plan_);
        for (const Operand &operand : problem_.operands()) {
            if (operand.role == Role::step) {
                bound({operand.name});
                operands_.push_back(in(operand.name));
            }
        }
        const ReadElement source = source_reader(
            problem_, [&](const BufferIndex &at) -> Expr { return in("source")(at); }, get_target(),
            operands_);
        if (geometry().is_guarded()) {
            const auto end = [&](int index) { return Halide::reinterpret<int>(in("safe_range")(index)); };
            s_.guard = define_guard(problem_, geometry(), get_target(), source, {end(0), end(1)}, rejected());
        }
        if (plan_.is_fallback()) {
            s_.marks = define_marks(problem_, geometry(),
                                    [&](const BufferIndex &at) -> Expr { return in("marked")(at); });
            bound({"marked"});
        }
        if (problem_.is_quantised()) {
            exact_.emplace(problem_, plan_.arithmetic, get_target(), in_if_any("input_zero_point"));
            define_source(s_, problem_, geometry(), *exact_, source);
        } else {
            define_source(s_, problem_, geometry(), get_target(), source);
        }
        if (s_.guard) {
            skip_rejected_transforms(*s_.guard);
        }
        define_weights();
        define_products();
        define_result();
        if (const std::optional<Moments> &moments = problem_.fusion.moments) {
            store_moments(*moments);
        }

        bound({"source", "packed", "result"});
        in("packed").set_host_alignment(packed_alignment_bytes);
        if (plan_.block.prefetch && product().reads_source()) {
            prefetch_weights(s_, geometry());
        }
        if (plan_.block.prefetch_tensors) {
            prefetch_tensors(s_, problem_, geometry());
        }
        tilewright::schedule(s_, geometry(), get_target());
    }

    void add_passes(Halide::Pipeline &pipeline) const override {
        add_lowering_passes(pipeline, s_, geometry());
        add_dot_products_pass(pipeline, get_target());
    }

private:
    const Geometry &geometry() const { return *geometry_; }
    const Contraction &product() const { return geometry().product; }
    const SizedPatch &patch() const { return geometry().patch; }

    int k_lanes() const { return i32(plan_.tile.k_lanes); }
    Expr run_steps() const { return i32(geometry().packed_rows_per_run()); }
    int points() const { return i32(product().points()); }

    // Each tile's packed weights start with a row that holds its bias.
    Expr packed(const Expr &lane, const Expr &row, const Expr &n_tile, const Expr &phase,
                const Expr &set) const {
        const Expr element = in("packed")(lane, row, set * i32(geometry().n_tiles) + n_tile, phase % points(),
                                          phase / points());
        return exact_ ? Halide::reinterpret<uint32_t>(element) : element;
    }

    void skip_rejected_transforms(const GuardStages &guard) {
        for (const Func &stage : {s_.strip, s_.source_transform.back().func}) {
            if (stage.defined()) {
                Expr &value = stage.function().definition().values().front();
                value = skipped_unless(guard.transforms(s_.phase, s_.set, s_.patch), value);
            }
        }
    }

    void define_weights() {
        s_.weights = Func("weight_panel");
        s_.weights(s_.lane, s_.c, s_.slice, s_.n_tile, s_.phase, s_.set) =
            packed(s_.lane, 1 + s_.slice * run_steps() + s_.c, s_.n_tile, s_.phase, s_.set);
    }

    // Leaves out the taps that meet only zeros throughout a tile.
    void skip_padding(RDom &r, const StridePhase &phase, const Position &tap) const {
        const Position origin = patch_origin(geometry(), s_.patch);
        const Position first = in_patch(geometry(), 0, s_.m_tile);
        const Position last = in_patch(geometry(), i32(plan_.tile.m - 1), s_.m_tile);
        if (product().depth.reads_padding) {
            const Expr z = origin.plane % i32(product().depth.positions);
            r.where(meets_source(phase.depth, z, z, tap.plane));
        }
        if (geometry().skips_rows()) {
            r.where(meets_source(phase.height, origin.row + first.row, origin.row + last.row, tap.row));
        }
        if (geometry().skips_columns()) {
            r.where(meets_source(phase.width, origin.column + first.column, origin.column + last.column,
                                 tap.column));
        }
    }

    Expr multiplied(const Expr &source, const Expr &weight) const {
        if (exact_) {
            return exact_->product(source, weight);
        }
        if (!geometry().packs_k()) {
            return source * weight;
        }
        constexpr int narrowest_dot_lanes = 4;
        const bool has_instruction = get_target().has_feature(Halide::Target::AVX512_Zen4) &&
                                     plan_.tile.lanes % narrowest_dot_lanes == 0;
        return has_instruction ? flushing_dot(source, weight) : widened_dot(source, weight);
    }

    // Tells whether dot products could flush one of the image's subnormals.
    Expr could_flush(const Expr &image) {
        const Size images = product().images;
        const MagnitudeScan scan(images, ceil_div(shape_of("source").elements(), images));
        ScanStages stages;
        define_least_exponents(stages, scan, [&](const BufferIndex &at) -> Expr { return in("source")(at); });
        tilewright::schedule(stages, scan);
        const Expr is_safe = stays_normal(stages.exponent(stages.image),
                                          cast<int>(packed(0, i32(geometry().packed_rows()) - 1, 0, 0, 0)));
        Func verdicts("image_verdicts");
        verdicts(stages.image) = cast<int>(!is_safe) + raise_flag(rejected(), !is_safe);
        verdicts.compute_root().bound(stages.image, 0, i32(images));
        return verdicts(min(image, i32(images) - 1)) != 0;
    }

    Halide::Parameter rejected() const { return Halide::ImageParam(in("rejected")).parameter(); }

    void define_products() {
        const Geometry &g = geometry();
        const Expr row_taps = i32(g.row_taps());
        const Expr rows_per_kernel_row = i32(ceil_div(product().width.taps, g.row_taps()));
        const Size stretch_rows = ceil_div(g.slices_per_stretch(), g.row_taps());
        const Size all_rows = ceil_div(g.slices, g.row_taps());
        RDom r({{0, run_steps()}, {0, row_taps}, {0, i32(stretch_rows)}}, "tap");
        s_.taps = {r[0], r[1], r[2]};

        Expr tap_row = s_.stretch * i32(stretch_rows) + s_.taps.row;
        if (may_be(all_rows % stretch_rows)) {
            r.where(tap_row < i32(all_rows));
            tap_row = min(tap_row, i32(all_rows) - 1);
        }
        const Expr kernel_row = tap_row / rows_per_kernel_row;
        const Expr chunk = kernel_row / i32(product().height.taps);
        const Position tap = {chunk / i32(g.runs), kernel_row % i32(product().height.taps),
                              tap_row % rows_per_kernel_row + s_.taps.column};

        // Some phases have fewer taps than others. Along a transformed axis the missing ones were packed as
        // zeros, and along any other they are skipped.
        const StridePhase phase(product(), s_.phase / points());
        for (const auto &[axis, index] : {std::pair(phase.depth, tap.plane), std::pair(phase.height, tap.row),
                                          std::pair(phase.width, tap.column)}) {
            if (!axis.axis().is_transformed()) {
                r.where(axis.has_tap(index));
            }
        }
        if (g.skips_padding()) {
            skip_padding(r, phase, tap);
        }
        if (g.skips_border_taps()) {
            r.where(s_.meetings(tap.plane, s_.m_tile, s_.patch) > 0);
        }

        const Expr source =
            source_factor(s_, g, s_.patch, in_patch(g, s_.m, s_.m_tile),
                          {s_.taps.channel * k_lanes() + s_.lane % k_lanes(), chunk, tap.row, tap.column});
        const Expr weight = s_.weights(s_.lane, s_.taps.channel, tap_row * row_taps + s_.taps.column,
                                       s_.n_tile, s_.phase, s_.set);
        define_sums(s_, g, plan_.tile, multiplied(source, weight), g.k_stretches, first_partial_sum());
    }

    // A partial sum starts from zero. That zero also tells the skipping pass when a tile need not be
    // multiplied.
    Expr first_partial_sum() const {
        if (s_.guard) {
            return skipped_unless(s_.guard->multiplies(s_.phase / points(), s_.set, s_.patch), 0.0F);
        }
        if (s_.marks) {
            return skipped_unless(s_.marks->tile_is_marked(s_.m_tile, s_.n_tile, s_.phase, s_.set, s_.patch),
                                  0.0F);
        }
        return geometry().is_exact() ? Expr(0U) : Expr(0.0F);
    }

    // Gives the guard's factor for an output, which turns its transformed sum into zero or NaN, or leaves it
    // as it is.
    Expr verdict(const GuardStages &guard, const AxisIndices &in_tile, const Expr &m, const Expr &m_tile,
                 const Expr &phase, const Expr &set, const Expr &patch_index) const {
        const Position at =
            geometry().stores_rows() ? Position{{}, m_tile, m} : in_patch(geometry(), m, m_tile);
        const Expr column = unsafe_promise_clamped(at.column, 0, i32(patch().columns) - 1);
        const Expr row = unsafe_promise_clamped(at.row, 0, i32(patch().planes * patch().rows) - 1);
        return Halide::reinterpret<float>(guard.verdicts(column * i32(plan_.transform.columns) + in_tile[0],
                                                         in_tile[1], in_tile[2], row, phase, set,
                                                         patch_index));
    }

    // The bias comes last, since a large one would round away the small terms that were added to it.
    Expr biased_sum(const Expr &lane, const AxisIndices &in_tile, const Expr &m, const Expr &m_tile,
                    const Expr &n_tile, const Expr &phase, const Expr &set, const Expr &patch) {
        Expr sum = finished_sum(
            s_, geometry(), {lane, in_tile[0], in_tile[1], in_tile[2], m, m_tile, n_tile, phase, set, patch});
        if (exact_) {
            const auto in_row = [&](Size row) {
                return packed(lane, i32(row), n_tile, phase * points(), set);
            };
            sum = unscaled(exact_->whole(sum), product());
            if (plan_.arithmetic.multiplies_bytes()) {
                sum -= exact_->share_of_zero_point(in_row(geometry().packed_rows() - 1));
            }
            return problem_.bias == Bias::none ? sum : sum + in_row(0);
        }
        const Expr bias = problem_.bias == Bias::none ? 0.0F : packed(lane, 0, n_tile, phase * points(), set);
        if (s_.guard) {
            // An ordinary addition may be regrouped with the transform's, and then rounds more than once.
            const Expr guarded = sum * verdict(*s_.guard, in_tile, m, m_tile, phase, set, patch);
            return problem_.bias == Bias::none ? guarded : ieee::add(guarded, bias);
        }
        if (problem_.bias == Bias::none) {
            return sum;
        }
        // A NaN bias looks like a mark even in a tile that the fallback skips, whose sums are undefined.
        return add_bias(s_.marks ? ieee::choose(ieee::is_nan(bias), 0.0F, sum) : sum, bias);
    }

    // One turn of the store's loops is at a place in the patch and a column of the result, and stores one sum
    // there.
    struct Stored {
        Position at;
        Expr x, sum;
    };

    Stored stored_by_tile(const StridePhase &phase, const Position &origin) {
        const auto &[lane, m, m_tile, n_tile, phase_index, set, patch_index, in_tile] = s_.store;
        const Position at = in_patch(geometry(), m, m_tile);
        return {at, phase.width.result_index(origin.column + at.column, in_tile[0]),
                biased_sum(lane, {in_tile[0], in_tile[1], in_tile[2]}, m, m_tile, n_tile, phase_index, set,
                           patch_index)};
    }

    // A planar result may be stored in vectors along its rows. The last vector of a row then overlaps the one
    // before it, so as to end where the row does.
    Stored stored_by_row(const Position &origin) {
        const Geometry &g = geometry();
        const int phases = i32(g.phases_per_block());
        s_.pixels = Func("pixels");
        s_.pixels(s_.lane, s_.x, s_.in_tile[1], s_.in_tile[2], s_.y, s_.n_tile, s_.phase, s_.set, s_.patch) =
            biased_sum(s_.lane, {s_.x / phases % i32(product().width.outputs), s_.in_tile[1], s_.in_tile[2]},
                       s_.x / i32(g.position_columns()), s_.y, s_.n_tile, s_.phase * phases + s_.x % phases,
                       s_.set, s_.patch);

        const auto &[lane, m, row, n_tile, phase, set, patch_index, in_tile] = s_.store;
        const int vector = i32(g.stored_columns);
        const Expr first = origin.column * i32(g.position_columns());
        const Expr columns = clamp(i32(product().width.result_extent) - first, vector, i32(g.row_columns()));
        const Expr column = min(in_tile[0] * vector, columns - vector) + m;
        return {{g.is_stacked() ? row / i32(patch().rows) : 0, row, {}},
                first + column,
                s_.pixels(lane, column, in_tile[1], in_tile[2], row, n_tile, phase, set, patch_index)};
    }

    // The fallback pass replaces only what is marked, so that no image's bits depend on another image.
    Expr where_marked(const MarkStages &marks, const Expr &value, const BufferIndex &place) const {
        const Geometry &g = geometry();
        const auto &r = s_.store;
        const Expr task_is_marked =
            marks.task_is_marked(r.n_tile / i32(g.n_tiles_per_task()),
                                 r.phase / i32(g.phases_together() / g.phases_per_block()), r.set, r.patch);
        const Expr before = in("marked")(place);
        return skipped_unless(task_is_marked, select(is_marked(before, problem_), value, before));
    }

    // Halide takes any Func that it loads from to be aligned for vectors, as its own allocations are. Naming
    // the output's buffer in the load tells it that the memory is the caller's.
    Expr stored_result(const BufferIndex &place) const {
        using Halide::Internal::Call;
        const Halide::Internal::Function result = Func(out("result")).function();
        return Call::make(out("result").type(), result.name(), place, Call::Halide, result.get_contents(), 0,
                          {}, result.output_buffers().front());
    }

    // A marked output makes NaN of its group's moments, and the fallback pass replaces only those. Both
    // passes store the same NaN, so that the bits do not tell whether the fallback ran.
    void store_moments(const Moments &wanted) {
        const MomentStages &stages =
            s_.moments.emplace(define_moments(wanted, geometry(), [&](const ElementIndex &at) {
                return widen(
                    stored_result(result_element(result_layout(problem_), product().result_channels, {at})),
                    problem_.result_type(), get_target());
            }));
        const std::vector<Halide::Var> index = stages.moments.args();
        Expr value = stages.moments(index);
        value = ieee::choose(ieee::is_nan(value), ieee::constant(NAN), value);
        if (has("marked_moments")) {
            bound({"marked_moments"});
            const Expr before = in("marked_moments")(index);
            value = ieee::choose(ieee::is_nan(before), value, before);
        }
        out("moments")(index) = value;
        bound({"moments"});
    }

    Expr finished(const Expr &sum, const ResultIndex &index) {
        if (exact_) {
            return requantised(problem_, sum, index, operands_, get_target());
        }
        const Expr value =
            apply_fused_steps(problem_, activate(sum, problem_), index, operands_, get_target());
        if (geometry().packs_k() || ((s_.guard || s_.marks) && marks_are_positive(problem_))) {
            const Expr is_rejected = geometry().packs_k() ? could_flush(index.image) : ieee::is_nan(sum);
            return narrow_plain(with_positive_mark(is_rejected, value), problem_.result_type(), get_target());
        }
        const bool nans_are_plain = problem_.fusion.chain.empty() && problem_.activation != Activation::silu;
        return (nans_are_plain ? narrow_plain : narrow)(value, problem_.result_type(), get_target());
    }

    RDom store_loops() {
        const Geometry &g = geometry();
        const bool by_row = g.stores_rows();
        const RDom r(
            {{0, i32(g.stored_n())},
             {0, i32(by_row ? g.stored_columns : plan_.tile.m)},
             {0, i32(by_row ? patch().planes * patch().rows : g.m_tiles)},
             {0, i32(g.n_tiles)},
             {0, i32(ceil_div(product().phases(), g.phases_per_block()))},
             {0, i32(product().sets)},
             {0, i32(g.patches.positions())},
             {0, i32(by_row ? ceil_div(g.row_columns(), g.stored_columns) : plan_.transform.columns)},
             {0, i32(plan_.transform.rows)},
             {0, i32(plan_.transform.planes)}},
            "store");
        s_.store = {r[0], r[1], r[2], r[3], r[4], r[5], r[6], {r[7], r[8], r[9]}};
        return r;
    }

    // Where one turn of those loops stores, before any border's positions are mapped to elements.
    struct StorePlace {
        Expr plane, z, y, x, n;
    };

    // Tiles, patches and phases may each reach past the end of what they cut up. Along a vector, the test
    // for that must be a single condition that is marked as likely, or Halide would store even the whole
    // vectors a lane at a time.
    void store_only_inside(RDom &r, const StorePlace &place) const {
        const Geometry &g = geometry();
        const auto &[plane, z, y, x, n] = place;
        const bool by_row = g.stores_rows();
        const auto is_below = [](const Expr &index, Size extent, Size covered) {
            return may_be(below(extent, covered)) ? index < i32(extent) : Halide::Internal::const_true();
        };
        const auto stay_below = [&](const Expr &index, Size extent, Size covered) {
            r.where(is_below(index, extent, covered));
        };
        const auto covered = [](const ProductAxis &axis, Size positions) {
            return round_up(positions, axis.spacing) * axis.outputs * axis.result_step -
                   (axis.result_step - axis.phases);
        };
        if (!g.tiles_stay_in_rows && !by_row) {
            stay_below(s_.store.m_tile * i32(plan_.tile.m) + s_.store.m, patch().positions(),
                       g.m_tiles * plan_.tile.m);
        }
        stay_below(plane, product().planes(), g.patches.planes * patch().planes);
        stay_below(z, product().depth.result_extent, covered(product().depth, product().depth.positions));
        stay_below(y, product().height.result_extent,
                   covered(product().height, g.patches.rows * patch().rows));
        Expr has_lane =
            is_below(n, product().n, g.last_tile_moves_back() ? product().n : g.n_tiles * g.stored_n());
        const Size columns = g.patches.columns * patch().columns;
        if (product().phases_in_n > 1) {
            // With phases in N, a tile's lanes run on through the next pixels of the row.
            const Expr in_row = x * i32(product().result_channels) + n;
            has_lane = has_lane && is_below(in_row, product().width.result_extent * product().result_channels,
                                            columns * product().width.outputs * product().n);
            if (product().width.result_shift > 0) {
                has_lane = has_lane && in_row >= 0;
            }
        } else if (!by_row || g.last_row_columns() < g.stored_columns) {
            r.where(Halide::likely(
                is_below(x, product().width.result_extent, covered(product().width, columns))));
        }
        r.where(Halide::likely(has_lane));
    }

    void define_result() {
        const Geometry &g = geometry();
        RDom r = store_loops();
        const auto &[lane, m, m_tile, n_tile, phase_index, set, patch_index, in_tile] = s_.store;

        const StridePhase phase(product(), phase_index * i32(g.phases_per_block()));
        const Position origin = patch_origin(geometry(), patch_index);
        const auto [at, x, sum] = g.stores_rows() ? stored_by_row(origin) : stored_by_tile(phase, origin);
        const Expr plane = origin.plane + at.plane;
        const Expr z = phase.depth.result_index(plane % i32(product().depth.positions), in_tile[2]);
        const Expr y =
            phase.height.result_index(origin.row + at.row - at.plane * i32(patch().rows), in_tile[1]);
        const Expr n = g.last_tile_moves_back() ? channel_in_tile(g, n_tile, lane).index
                                                : n_tile * i32(plan_.tile.n) + lane;
        const Expr channels = i32(product().result_channels);

        store_only_inside(r, {plane, z, y, x, n});

        const TensorLayout layout = result_layout(problem_);
        const Expr channel = g.is_depthwise() ? n * channels + set : set * channels + n;
        const SpatialIndex element =
            plan_.is_border_pass() ? border_element(Border(problem_, plan_), x) : SpatialIndex{z, y, x};
        const ResultIndex index = {
            {plane / i32(product().depth.positions), channel, element[0], element[1], element[2]},
            product().phases_in_n > 1};
        const BufferIndex place = result_element(layout, product().result_channels, index);

        leave_undefined(out("result"));
        const Expr value = finished(sum, index);
        out("result")(place) = s_.marks ? where_marked(*s_.marks, value, place) : value;
        if (plan_.is_first_pass()) {
            zero_unused_lanes(layout);
        }
        s_.result = out("result");
    }

    void zero_unused_lanes(const TensorLayout &layout) {
        const Contraction &p = product();
        const Size channels = p.groups * p.result_channels;
        if (const Size unused = round_up(channels, layout.axes[1].block) - channels; may_be(unused)) {
            const RDom r({{i32(channels), i32(unused)},
                          {0, i32(p.width.result_extent)},
                          {0, i32(p.height.result_extent)},
                          {0, i32(p.depth.result_extent)},
                          {0, i32(p.images)}},
                         "unused");
            out("result")(element_at(layout, r[4], r[0], r[3], r[2], r[1])) = cast(out("result").type(), 0);
            Func(out("result")).update(1).unscheduled();
        }
    }

    std::unique_ptr<Geometry> geometry_;
    ConvolutionStages s_;
    std::optional<ExactArithmetic> exact_;  // A quantised convolution has it.
    std::vector<Func> operands_;            // Those of the fused steps.
};

}  // namespace

GeneratedPipeline generate_convolution(const Convolution &problem, const ConvolutionPlan &plan,
                                       const PipelineRequest &request) {
    return ConvolutionGenerator::build(problem, plan, request);
}

}  // namespace tilewright
