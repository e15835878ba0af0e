// Every convolution op: the sliding-window product of contraction.h, in the coordinates of geometry.h.
#include <algorithm>
#include <optional>

#include "generators/kernel_generator.h"
#include "generators/phases.h"
#include "problem/integers.h"
#include "schedules/scheduler.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;

// A position of the product, in a patch or in the whole.
struct Position {
    Expr plane, row, column;
};

// An index of the source, and whether it was inside the tensor before it was moved there.
struct Padded {
    Expr index, is_inside;
};

Padded pad_index(const Expr &index, const ProductAxis &axis, bool ragged, PadMode mode) {
    const int last = i32(axis.source_extent - 1);
    const Expr always = Halide::Internal::const_true();
    if (!axis.reads_padding) {
        return {ragged ? min(index, last) : index, always};
    }
    switch (mode) {
    case PadMode::constant: return {clamp(index, 0, last), index >= 0 && index <= last};
    case PadMode::reflect: return {clamp(min(max(index, -index), 2 * last - index), 0, last), always};
    case PadMode::circular: return {index % (last + 1), always};
    default: return {clamp(index, 0, last), always};
    }
}

// The source index of element `index` of a patch's view, for a patch that starts at `first_position`.
Expr window_to_source(const WindowAxis &window, const AxisPhase &phase, const Expr &first_position,
                      const Expr &index) {
    const int taps = i32(phase.axis().taps);
    return window.source_step > 0 ? phase.source_index(first_position, 0) + index * i32(window.source_step)
                                  : phase.source_index(first_position + index / taps, index % taps);
}

// Whether a tap meets anything but zero padding, at any position from `first` to `last`.
Expr meets_source(const AxisPhase &phase, const Expr &first, const Expr &last, const Expr &tap) {
    return phase.source_index(last, tap) >= 0 &&
           phase.source_index(first, tap) < i32(phase.axis().source_extent);
}

class ContractionGenerator : public KernelGenerator<ContractionGenerator> {
public:
    void configure() {
        source_ = add_dense_input("source", signature_.source);
        packed_ = add_dense_input("packed", *signature_.packed);
        result_ = add_dense_output("result", signature_.result);
    }

    void generate() {
        geometry_.emplace(make_contraction(problem_, plan_), plan_);
        define_source();
        define_weights();
        define_partial();
        define_sum();
        define_result();

        set_dense_bounds(*source_, signature_.source);
        set_dense_bounds(*packed_, *signature_.packed);
        set_dense_bounds(*result_, signature_.result);
        packed_->set_host_alignment(packed_alignment_bytes);
        tilewright::schedule(s_, geometry());
    }

private:
    const Geometry &geometry() const { return *geometry_; }
    const Contraction &product() const { return geometry().product; }
    const Patch &patch() const { return plan_.task.patch; }

    // A patch of one plane has each depth tap wholly in the source, or wholly in padding.
    bool skips_padding() const { return problem_.mode == PadMode::constant && patch().planes == 1; }

    Position patch_origin(const Expr &index) const {
        const Patch &count = geometry().patches;
        return {index / i32(count.columns * count.rows) % i32(count.planes) * i32(patch().planes),
                index / i32(count.columns) % i32(count.rows) * i32(patch().rows),
                index % i32(count.columns) * i32(patch().columns)};
    }

    // Position `m` of a tile, with the rows of all the patch's planes counted through. The last tile may
    // reach past the patch; it repeats the last position.
    Position in_patch(const Expr &m, const Expr &m_tile) const {
        const int columns = i32(patch().columns);
        const int tile = i32(plan_.tile.m);
        Position position;
        if (geometry().tiles_stay_in_rows()) {
            // Spelled so that a tile's positions are a constant distance apart.
            position = {{}, m_tile / (columns / tile), m_tile % (columns / tile) * tile + m};
        } else {
            const Expr flat = min(m_tile * tile + m, i32(patch().positions() - 1));
            position = {{}, flat / columns, flat % columns};
        }
        position.plane = patch().planes > 1 ? position.row / i32(patch().rows) : 0;
        return position;
    }

    void define_source() {
        const Geometry &g = geometry();
        const StridePhase phase(product(), s_.phase);
        const Position origin = patch_origin(s_.patch);
        const bool stacked = patch().planes > 1;
        const Expr plane =
            min(origin.plane + (stacked ? s_.y / i32(g.plane_pitch) : 0), i32(product().planes() - 1));
        const Expr y = stacked ? s_.y % i32(g.plane_pitch) : s_.y;
        const int depth = i32(product().depth.positions);

        const auto padded = [&](const Expr &index, const ProductAxis &axis, bool ragged) {
            return pad_index(index, axis, ragged, problem_.mode);
        };
        const Padded z =
            padded(phase.depth.source_index(plane % depth, s_.chunk / i32(g.runs)), product().depth, false);
        const Padded row =
            padded(window_to_source(g.rows, phase.height, origin.row, y), product().height,
                   product().height.positions % patch().rows != 0 || g.plane_pitch > g.rows.extent);
        const Padded column = padded(window_to_source(g.columns, phase.width, origin.column, s_.x),
                                     product().width, product().width.positions % patch().columns != 0);

        // The last run of channels is filled up with zeros. The last tile of groups repeats the last group.
        const int channels = i32(product().source_channels);
        Expr is_inside = row.is_inside && column.is_inside;
        if (!skips_padding()) {
            is_inside = is_inside && z.is_inside;
        }
        Expr group = s_.set;
        Expr channel = s_.chunk % i32(g.runs) * i32(plan_.channel_run);
        if (g.is_depthwise()) {
            group = s_.n_tile * i32(plan_.tile.n) + s_.c;
            group =
                product().n % plan_.tile.n == 0 ? group : min(Halide::likely(group), i32(product().n - 1));
        } else if (channel += s_.c; channels % plan_.channel_run != 0) {
            is_inside = is_inside && channel < channels;
            channel = min(channel, channels - 1);
        }

        const TensorLayout layout = source_layout(problem_);
        const Expr offset = element_offset(layout, plane / depth, group * channels + channel, z.index,
                                           row.index, column.index);
        const Expr stored = select(is_inside, (*source_)(offset, 0, 0), cast(source_->type(), 0));
        s_.source = Func("source_panel");
        s_.source(s_.c, s_.n_tile, s_.x, s_.y, s_.chunk, s_.phase, s_.set, s_.patch) =
            operand(stored, problem_, get_target());
        s_.source_is_planar = layout.axes[1].block == 1 && layout.axes[1].stride > 1;
    }

    Expr packed(const Expr &lane, const Expr &row) const {
        return (*packed_)(lane, row,
                          (s_.phase * i32(product().sets) + s_.set) * i32(geometry().n_tiles) + s_.n_tile);
    }

    void define_weights() {
        s_.weights = Func("weight_panel");
        s_.weights(s_.lane, s_.c, s_.slice, s_.n_tile, s_.phase, s_.set) =
            packed(s_.lane, 1 + s_.slice * i32(plan_.channel_run) + s_.c);
    }

    // Leaves out the taps that meet only zeros throughout a tile.
    void skip_padding(RDom &r, const StridePhase &phase, const Position &tap) const {
        const Position origin = patch_origin(s_.patch);
        const Position first = in_patch(0, s_.m_tile);
        const Position last = in_patch(i32(plan_.tile.m - 1), s_.m_tile);
        if (product().depth.reads_padding) {
            const Expr z = origin.plane % i32(product().depth.positions);
            r.where(meets_source(phase.depth, z, z, tap.plane));
        }
        if (geometry().is_depthwise()) {
            return;  // A row of its taps is less work than the test.
        }
        if (product().height.reads_padding && !plan_.tile.unroll_rows) {
            r.where(meets_source(phase.height, origin.row + first.row, origin.row + last.row, tap.row));
        }
        const bool reaches_a_tile = (product().width.taps - 1) * product().width.tap_step >= 2 * plan_.tile.m;
        if (product().width.reads_padding && reaches_a_tile && geometry().tiles_stay_in_rows() &&
            !plan_.tile.unroll_columns) {
            r.where(meets_source(phase.width, origin.column + first.column, origin.column + last.column,
                                 tap.column));
        }
    }

    void define_partial() {
        const Geometry &g = geometry();
        const int width = i32(product().width.taps);
        const int row_taps = i32(g.row_taps());
        const int step_rows = i32(g.slices_per_step() / row_taps);
        const int all_rows = i32(g.slices / row_taps);
        RDom r({{0, i32(plan_.channel_run)}, {0, row_taps}, {0, step_rows}}, "tap");
        s_.taps = {r[0], r[1], r[2]};

        Expr tap_row = s_.step * step_rows + s_.taps.row;
        if (all_rows % step_rows != 0) {
            r.where(tap_row < all_rows);
            tap_row = min(tap_row, all_rows - 1);
        }
        const Expr kernel_row = tap_row / (width / row_taps);
        const Expr chunk = kernel_row / i32(product().height.taps);
        const Position tap = {chunk / i32(g.runs), kernel_row % i32(product().height.taps),
                              tap_row % (width / row_taps) + s_.taps.column};

        const StridePhase phase(product(), s_.phase);
        r.where(phase.depth.has_tap(tap.plane));
        r.where(phase.height.has_tap(tap.row));
        r.where(phase.width.has_tap(tap.column));
        if (skips_padding()) {
            skip_padding(r, phase, tap);
        }

        const Position at = in_patch(s_.m, s_.m_tile);
        const Expr x = at.column * i32(g.columns.position_step) + tap.column * i32(g.columns.tap_step);
        const Expr y = at.row * i32(g.rows.position_step) + tap.row * i32(g.rows.tap_step) +
                       at.plane * i32(g.plane_pitch - patch().rows * g.rows.position_step);
        const Expr source = g.is_depthwise()
                                ? s_.source(s_.lane, s_.n_tile, x, y, chunk, s_.phase, 0, s_.patch)
                                : s_.source(s_.taps.channel, 0, x, y, chunk, s_.phase, s_.set, s_.patch);
        const Expr weight = s_.weights(s_.lane, s_.taps.channel, tap_row * row_taps + s_.taps.column,
                                       s_.n_tile, s_.phase, s_.set);

        const std::vector<Halide::Var> index = {s_.lane, s_.m,     s_.m_tile, s_.n_tile,
                                                s_.step, s_.phase, s_.set,    s_.patch};
        s_.partial = Func("partial");
        s_.partial(index) = 0.0F;
        s_.partial(index) += source * weight;
    }

    void define_sum() {
        const auto partial = [&](const Expr &step) -> Expr {
            return s_.partial(s_.lane, s_.m, s_.m_tile, s_.n_tile, step, s_.phase, s_.set, s_.patch);
        };
        const std::vector<Halide::Var> index = {s_.lane,  s_.m,   s_.m_tile, s_.n_tile,
                                                s_.phase, s_.set, s_.patch};
        const Expr bias = problem_.bias == Bias::none ? 0.0F : packed(s_.lane, 0);
        s_.sum = Func("sum");
        if (geometry().k_steps == 1) {
            s_.sum(index) = partial(0) + bias;
        } else {
            const RDom steps(0, i32(geometry().k_steps), "k");
            s_.steps = steps.x;
            s_.sum(index) = bias;
            s_.sum(index) += partial(steps);
        }
    }

    void define_result() {
        const Geometry &g = geometry();
        RDom r({{0, i32(std::min(plan_.tile.n, product().n))},
                {0, i32(plan_.tile.m)},
                {0, i32(g.m_tiles)},
                {0, i32(g.n_tiles)},
                {0, i32(product().phases())},
                {0, i32(product().sets)},
                {0, i32(g.patches.positions())}},
               "store");
        s_.store = {r[0], r[1], r[2], r[3], r[4], r[5], r[6]};
        const auto &[lane, m, m_tile, n_tile, phase_index, set, patch_index] = s_.store;

        const StridePhase phase(product(), phase_index);
        const Position origin = patch_origin(patch_index);
        const Position at = in_patch(m, m_tile);
        const Expr plane = origin.plane + at.plane;
        const Expr z = phase.depth.result_index(plane % i32(product().depth.positions));
        const Expr y = phase.height.result_index(origin.row + at.row - at.plane * i32(patch().rows));
        const Expr x = phase.width.result_index(origin.column + at.column);
        const Expr n = n_tile * i32(plan_.tile.n) + lane;
        const int channels = i32(product().result_channels);

        // Tiles, patches and phases may each reach past the end of what they cut up.
        const auto stay_below = [&](const Expr &index, int64_t extent, int64_t covered) {
            if (covered > extent) {
                r.where(index < i32(extent));
            }
        };
        const auto covered = [](const ProductAxis &axis, int64_t positions) {
            return (positions - 1) * axis.result_step + axis.phases;
        };
        stay_below(m_tile * i32(plan_.tile.m) + m, patch().positions(), g.m_tiles * plan_.tile.m);
        stay_below(plane, product().planes(), g.patches.planes * patch().planes);
        stay_below(z, product().depth.result_extent, covered(product().depth, product().depth.positions));
        stay_below(y, product().height.result_extent,
                   covered(product().height, g.patches.rows * patch().rows));
        stay_below(n, product().n, g.n_tiles * std::min(plan_.tile.n, product().n));
        const int64_t columns = g.patches.columns * patch().columns;
        if (product().folded_phases > 1) {
            // N runs on through the next pixels of the row.
            const Expr in_row = x * channels + n;
            stay_below(in_row, product().width.result_extent * channels, columns * product().n);
            if (product().width.result_shift > 0) {
                r.where(in_row >= 0);
            }
        } else {
            stay_below(x, product().width.result_extent, covered(product().width, columns));
        }

        TensorLayout layout = result_layout(problem_);
        if (product().folded_phases > 1) {
            layout.axes[1].stride = 1;
        }
        const Expr channel = g.is_depthwise() ? n * channels + set : set * channels + n;
        const Expr offset = element_offset(layout, plane / i32(product().depth.positions), channel, z, y, x);
        const Expr sum = s_.sum(lane, m, m_tile, n_tile, phase_index, set, patch_index);

        (*result_)(s_.c, s_.x, s_.y) = Halide::undef(result_->type());
        (*result_)(offset, 0, 0) = narrow(sum, problem_.dtype, get_target());
        zero_unused_lanes(layout);
        s_.result = *result_;
        s_.result_is_planar = layout.axes[1].block == 1 && layout.axes[1].stride > 1;
    }

    void zero_unused_lanes(const TensorLayout &layout) {
        const Contraction &p = product();
        const int64_t channels = p.groups * p.result_channels;
        if (const int64_t unused = round_up(channels, layout.axes[1].block) - channels; unused > 0) {
            const RDom r({{i32(channels), i32(unused)},
                          {0, i32(p.width.result_extent)},
                          {0, i32(p.height.result_extent)},
                          {0, i32(p.depth.result_extent)},
                          {0, i32(p.images)}},
                         "unused");
            (*result_)(element_offset(layout, r[4], r[0], r[3], r[2], r[1]), 0, 0) = cast(result_->type(), 0);
            Func(*result_).update(1).unscheduled();
        }
    }

    InputBuffer *source_ = nullptr;
    InputBuffer *packed_ = nullptr;
    OutputBuffer *result_ = nullptr;
    std::optional<Geometry> geometry_;
    ContractionStages s_;
};

}  // namespace

Halide::Module generate_contraction(const Problem &problem, const Plan &plan, const Halide::Target &target,
                                    const std::string &name) {
    return ContractionGenerator::build(problem, plan, target, name);
}

}  // namespace tilewright
