// `pad` and `pad_grad`: one fold of the gather of gather.h.
//
// The result is written in pieces, each one segment of every axis, so that within a piece every element has
// the same terms and needs no test. A piece with one source is copied as bits. Any other is summed in f32, in
// a fixed order, and rounded once.
//
// The number of pieces is a product over the axes, so those past the third, which are rarely padded, are not
// cut up: their terms are tested at run time. So are all of them where open sizes turn out irregular, in one
// piece.
#include <algorithm>
#include <bit>

#include "generators/kernel_generator.h"
#include "generators/terms.h"
#include "problem/integers.h"
#include "problem/narrow_float.h"
#include "problem/validate.h"
#include "schedules/prefetch.h"
#include "schedules/scheduler.h"
#include "schedules/tiling/gather.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Range;
using Halide::RDom;

// These hold one entry for each axis, columns first.
using Piece = std::vector<Segment>;
using Index = std::vector<Expr>;

constexpr int64_t most_terms_written_out = 3;

class GatherGenerator : public KernelGenerator<GatherGenerator> {
public:
    void configure() {
        fold_ = add_input<int>("fold");
        source_ = add_dense_input("source", signature_.source);
        result_ = add_dense_output("result", signature_.result);
    }

    void generate() {
        gather_ = make_gather(problem_);
        folds_ = fold_grid(gather_, plan_.fold);
        if (problem_.is_gradient() && gather_.pixel.is(1) && folds_[0].count.is(1) && plan_.tile.lanes > 1) {
            blended_row_ = gather_.axes[0].blended(f32_lanes());
        }
        leave_undefined(*result_);
        Piece piece;
        for (const GatherAxis &axis : gather_.axes) {
            piece.push_back(axis.whole());
            is_regular_ =
                is_regular_ * (axis.is_open && piece.size() <= segmented_axes() ? axis.is_regular : Size(1));
        }
        define_piece(piece, equal(is_regular_, 0));
        define_pieces(piece, piece.size());

        set_dense_bounds(*source_, signature_.source);
        set_dense_bounds(*result_, signature_.result);
        s_.result = *result_;
        tilewright::schedule(s_, plan_);
    }

    void add_passes(Halide::Pipeline &pipeline) const override { add_prefetch_passes(pipeline, plan_); }

private:
    struct Element {
        const Piece &piece;
        Index index;
        Expr in_pixel;
        Index source;
        bool sums;
        bool is_alone;  // With no neighbours to share a vector with.
    };

    // Halide's lowering is quadratic in the pieces, and slow over open bounds, so those get an axis fewer.
    size_t segmented_axes() const { return problem_.is_open() ? 2 : 3; }

    // Whether the axes that are not cut up give this fold their interior alone.
    Expr fold_is_inside() const {
        Expr is_inside = Halide::Internal::const_true();
        for (size_t axis = segmented_axes(); axis < gather_.axes.size(); ++axis) {
            is_inside = is_inside &&
                        is_clear_of_borders(gather_.axes[axis], in_fold(gather_.axes[axis].whole(), axis));
        }
        return is_inside;
    }

    // Most folds meet no border of the axes that are not cut up, and there the interior is a copy.
    void define_with_copy(Piece piece) {
        if (!gather_.is_interior(piece, segmented_axes()) || gather_.is_interior(piece, piece.size())) {
            define_piece(piece, is_regular_);
            return;
        }
        define_piece(piece, is_regular_, !fold_is_inside());
        for (size_t axis = segmented_axes(); axis < piece.size(); ++axis) {
            piece[axis] = {0, gather_.axes[axis].result_extent, {gather_.axes[axis].interior}};
        }
        define_piece(piece, is_regular_, fold_is_inside());
    }

    std::vector<Segment> segments_of(size_t axis) const {
        const GatherAxis &whole = gather_.axes[axis];
        if (axis >= segmented_axes()) {
            return {whole.whole()};
        }
        if (whole.is_open) {
            return whole.regular_segments;
        }
        if (axis == 0 && blended_row_) {
            return {*blended_row_};
        }
        // Whole rows and columns fill whole vectors; elsewhere, overwriting only pays in fewer pieces. It
        // needs both writes to be in one fold.
        const bool is_vectorised = axis == 0 || (axis == 1 && gather_.pixel.is(1) && !blended_row_);
        const bool may_overwrite = axis > 0 || folds_[0].count.is(1);
        return whole.segments(!may_overwrite ? max_axis_extent : is_vectorised ? 0 : 1);
    }

    // Every choice of segments on the innermost `axes` axes.
    void define_pieces(Piece &piece, size_t axes) {
        if (axes == 0) {
            define_with_copy(piece);
            return;
        }
        const size_t axis = axes - 1;
        for (const Segment &segment : segments_of(axis)) {
            piece[axis] = segment;
            if (segment.terms.empty()) {
                // Nothing further in can give these elements a source.
                for (size_t inner = 0; inner < axis; ++inner) {
                    piece[inner] = {0, gather_.axes[inner].result_extent, {}};
                }
                define_piece(piece, is_regular_);
            } else {
                define_pieces(piece, axis);
            }
        }
    }

    // The even and the odd lanes of bf16 do, with a shift and a mask.
    bool widens_in_place() const { return problem_.dtype == DataType::bf16; }

    int64_t f32_lanes() const {
        return std::max<int64_t>(plan_.tile.lanes * element_bytes(problem_.dtype) / f32_bytes, 1);
    }

    Expr fold_along(size_t axis) const { return *fold_ / i32(folds_[axis].stride) % i32(folds_[axis].count); }

    // The part of a segment that lies in this fold.
    Range in_fold(const Segment &segment, size_t axis) const {
        const Expr size = i32(folds_[axis].size);
        const Expr start = fold_along(axis) * size;
        const Expr first = max(i32(segment.begin), start);
        return {first, min(i32(segment.end) - start, size) - (first - start)};
    }

    // Folds that cut a row each take a share of a run's vectors. The last two may overlap, so they go
    // together.
    Range share_of(Size vectors) const {
        if (folds_[0].count.is(1)) {
            return {0, i32(vectors)};
        }
        const Expr fold = fold_along(0);
        const auto first = [&](const Expr &index) {
            return min(index * i32(ceil_div(vectors, folds_[0].count)), i32(greater(vectors - 2, 0)));
        };
        return {first(fold),
                select(fold == i32(folds_[0].count - 1), i32(vectors), first(fold + 1)) - first(fold)};
    }

    // A run is the piece's whole width, unless pixels move as blocks against the order of their elements.
    bool is_one_run(const Segment &columns) const { return gather_.pixel.is(1) || columns.runs_forward(); }

    // An open run may turn out shorter than a vector, so it gets a scalar piece too.
    void define_piece(const Piece &piece, Size applies, const Expr &in_this_fold = {}) {
        const Segment &columns = piece[0];
        const Size run = is_one_run(columns) ? (columns.end - columns.begin) * gather_.pixel : gather_.pixel;
        // Between a row's blended ends, narrower vectors leave more that is only copied.
        const bool is_wide = columns.blends.empty() || (widens_in_place() && run.is(plan_.tile.lanes));
        const int64_t lanes = columns.is_mixed && gather_.pixel.is(1) ? 1
                              : is_wide                               ? plan_.tile.lanes
                                                                      : f32_lanes();
        if (run.is_known() || lanes == 1) {
            define_update(piece, run,
                          static_cast<int64_t>(std::bit_floor(
                              static_cast<uint64_t>(std::clamp<int64_t>(run.least(), 1, lanes)))),
                          applies, in_this_fold);
        } else {
            const bool may_be_short = may_be(below(gather_.pixel, lanes));
            define_update(piece, run, lanes, applies * (may_be_short ? at_most(lanes, run) : Size(1)),
                          in_this_fold);
            define_update(piece, run, 1, applies * (may_be_short ? below(run, lanes) : Size(0)),
                          in_this_fold);
        }
    }

    void define_update(const Piece &piece, Size run, int64_t lanes, Size applies, const Expr &in_this_fold) {
        if (!may_be(applies)) {
            return;
        }
        const Segment &columns = piece[0];
        const Size vectors = ceil_div(run, lanes);
        Halide::Region region = {
            {0, i32(lanes)},
            share_of(vectors),
            {i32(columns.begin), is_one_run(columns) ? 1 : i32(columns.end - columns.begin)}};
        for (size_t axis = 1; axis < piece.size(); ++axis) {
            region.push_back(in_fold(piece[axis], axis));
        }
        if (!surely(applies)) {
            region.back().extent *= i32(applies);
        }
        if (in_this_fold.defined()) {
            region.back().extent = select(in_this_fold, region.back().extent, 0);
        }
        const RDom r(region, "piece" + std::to_string(s_.pieces.size()));
        Index index;
        for (int i = 2; i < r.dimensions(); ++i) {
            index.emplace_back(r[i]);
        }
        // The last vector moves back, to end with the run.
        const Expr first = r[1] * i32(lanes);
        Expr in_pixel =
            (may_be(gather_.pixel % lanes) ? min(Halide::likely(first), i32(run - lanes)) : first) + r[0];
        if (gather_.pixel.is(1)) {
            index[0] += std::exchange(in_pixel, 0);
        }

        const Size rows = piece[1].end - piece[1].begin;
        const bool has_sources =
            std::ranges::none_of(piece, [](const Segment &segment) { return segment.terms.empty(); });
        const bool sums = has_sources && std::ranges::any_of(piece, [&](const Segment &segment) {
                              return !sources(segment).is(1) || !segment.blends.empty();
                          });
        const Expr value = has_sources ? gathered({piece, index, in_pixel, Index(piece.size()), sums,
                                                   lanes == 1 && surely(below(rows, plan_.tile.lanes / 2))})
                                       : fill();
        (*result_)(buffer_index(index, in_pixel, &GatherAxis::result_extent, signature_.result)) =
            sums ? narrow_sum(value, problem_.dtype, get_target()) : value;
        s_.pieces.push_back({.lane = r[0],
                             .vector = r[1],
                             .row = r[3],
                             .lanes = lanes,
                             .vectors = folds_[0].count.is(1) && vectors.is_known() ? vectors.least() : 0,
                             .rows = rows.is_known() ? rows.least() : plan_.fold.rows,
                             .is_blended = !columns.blends.empty(),
                             .is_interior = gather_.is_interior(piece, piece.size()),
                             .rounds = sums && problem_.dtype != DataType::f32,
                             .sums_pairs = sums && widens_in_place() && lanes > 1 &&
                                           lanes == plan_.tile.lanes && columns.runs_forward()});
    }

    Size sources(const Segment &segment) const {
        return problem_.is_gradient() ? segment.sources() : Size(1);
    }

    // Short sums are written out. The others share one loop nest.
    bool is_looped(const Piece &piece, size_t axis) const {
        const Size count = sources(piece[axis]);
        return !count.is_known() || count > (piece[axis].is_mixed ? 1 : most_terms_written_out);
    }

    Expr gathered(Element element) const {
        Halide::Region loops;
        for (size_t axis = element.piece.size(); axis-- > 0;) {
            if (is_looped(element.piece, axis)) {
                loops.emplace_back(0, i32(sources(element.piece[axis])));
            }
        }
        const RDom n = loops.empty() ? RDom() : RDom(loops);
        const Expr terms = written_out(element, element.piece.size(), n, 0);
        return loops.empty() ? terms : sum(n, terms);
    }

    // The sum over an element's sources on the innermost `axes` axes, given `element.source` on the others.
    Expr written_out(Element &element, size_t axes, const RDom &loops, int next_loop) const {
        if (axes == 0) {
            const Expr stored = load(element);
            // F16C loads a lone value into a register that is in use, which chains each sum to the last.
            const Halide::Target target =
                element.is_alone ? get_target().without_feature(Halide::Target::F16C) : get_target();
            return element.sums ? widen(stored, problem_.dtype, target) : stored;
        }
        const size_t axis = axes - 1;
        const bool looped = is_looped(element.piece, axis);
        const auto term = [&](const Expr &n) {
            const auto [source, exists] = nth_source(element.piece[axis], element.index[axis], n);
            element.source[axis] = source;
            const Expr inner = written_out(element, axis, loops, next_loop + (looped ? 1 : 0));
            return !element.piece[axis].is_mixed
                       ? inner
                       : strict_float(select(exists, inner, element.sums ? 0.0F : fill()));
        };
        Expr total = looped ? term(loops[next_loop]) : term(0);
        for (int n = 1; !looped && n < sources(element.piece[axis]); ++n) {
            total = strict_float(total + term(n));
        }
        for (const Blend &blend : element.piece[axis].blends) {
            total = strict_float(total + blended(element, blend));
        }
        return total;
    }

    // The other lanes hold minus zero, so a vector that meets no border has nothing left to add. F16C would
    // load a lone value into a register that is in use, so f16 is widened last.
    Expr blended(Element &element, const Blend &blend) const {
        const auto widen_if = [&](bool is_due, const Expr &value) {
            return is_due ? widen(value, problem_.dtype, get_target()) : value;
        };
        const bool is_f16 = problem_.dtype == DataType::f16;
        const Expr &index = element.index[0];
        Expr lanes = widen_if(!is_f16, constant(-0.0));
        for (const Term &term : blend) {
            const Expr first = i32(term.begin);
            const Expr last = i32(term.end - 1);
            element.source[0] = i32(term.origin) + i32(term.slope) * clamp(index, first, last);
            lanes = select(index >= first && index <= last, widen_if(!is_f16, load(element)), lanes);
        }
        return widen_if(is_f16, lanes);
    }

    Expr load(const Element &element) const {
        return (*source_)(
            buffer_index(element.source, element.in_pixel, &GatherAxis::source_extent, signature_.source));
    }

    BufferIndex buffer_index(const Index &index, const Expr &in_pixel, Size GatherAxis::*extent,
                             const BufferShape &buffer) const {
        Expr plane = 0;
        for (size_t axis = index.size() - 1; axis >= 2; --axis) {
            plane = plane * i32(gather_.axes[axis].*extent) + index[axis];
        }
        BufferIndex at = {index[0] * i32(gather_.pixel) + in_pixel, index[1], plane};
        TensorLayout layout = {{}, 1, {}};
        for (const Size side : buffer.extents) {
            layout.axes.push_back({layout.elements, 1, layout.elements * side});
            layout.elements = layout.elements * side;
        }
        if (buffer.is_far()) {
            return element_at(layout, at);
        }
        for (size_t i = 0; i < at.size(); ++i) {
            at[i] = Halide::unsafe_promise_clamped(at[i], 0, i32(buffer.extents[i]) - 1);
        }
        return at;
    }

    Expr fill() const { return constant(problem_.value); }

    // From its bits, since Halide would lose a NaN.
    Expr constant(double value) const {
        const uint32_t bits = to_bits(value, problem_.dtype);
        return problem_.dtype == DataType::f32 ? Halide::reinterpret<float>(Expr(bits))
                                               : Expr(static_cast<uint16_t>(bits));
    }

    Halide::GeneratorInput<int> *fold_ = nullptr;
    InputBuffer *source_ = nullptr;
    OutputBuffer *result_ = nullptr;
    Gather gather_;
    std::optional<Segment> blended_row_;
    Size is_regular_ = 1;
    std::vector<FoldAxis> folds_;
    GatherStages s_;
};

}  // namespace

GeneratedPipeline generate_gather(const Problem &problem, const Plan &plan, const Halide::Target &target,
                                  const std::string &name) {
    return GatherGenerator::build(problem, plan, target, name);
}

}  // namespace tilewright
