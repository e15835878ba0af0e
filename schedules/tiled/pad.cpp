// The tuned form of `pad` and `pad_grad`. A call computes one block of the result; pad_geometry.h explains
// the terms.
//
// The result is written in pieces, each one segment of every axis, so that within a piece every element has
// the same terms and needs no test. A piece with one source is copied as bits. Any other is summed in a
// fixed order, in f32 or, if the sum is long, in f64, and then rounded.
//
// The number of pieces is a product over the axes, so those past the third, which are rarely padded, are not
// cut up: their terms are tested at run time. If dynamic sizes turn out to crop an axis, or to make its
// borders meet, one more piece covers the whole result, and tests the terms of every axis.
#include <algorithm>

#include "generators/ieee.h"
#include "generators/padding.h"
#include "problem/narrow_float.h"
#include "problem/validate.h"
#include "schedules/passes/prefetch.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/scheduler.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/pad_geometry.h"
#include "support/integers.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Range;
using Halide::RDom;

// These hold one entry for each axis, columns first.
using Piece = std::vector<Segment>;
using Index = std::vector<Expr>;

constexpr int64_t most_terms_written_out = 3;

// Up to this many terms can be added in a row in f32, whatever their values, within the bound of
// `math=strict`.
constexpr int64_t most_terms_in_f32 = 32;

// Whether every index of the range takes its one source from the interior, and none from a border.
Expr is_clear_of_borders(const PadAxis &axis, const Range &range) {
    const Expr end = range.min + range.extent;
    Expr is_clear = range.min >= i32(axis.interior.begin) && end <= i32(axis.interior.end);
    for (const Term &border : axis.borders) {
        is_clear = is_clear && (range.min >= i32(border.end) || end <= i32(border.begin));
    }
    return is_clear;
}

class PadGenerator : public KernelGenerator<PadGenerator, PadPlan, Pad> {
public:
    void configure() override {
        pad_block_ = add_input<int>("fold");
        KernelGenerator::configure();
    }

    void generate() {
        pad_ = make_pad_geometry(problem_);
        pad_blocks_ = pad_block_grid(pad_, plan_.block);
        if (problem_.is_gradient() && pad_.pixel.is(1) && pad_blocks_[0].count.is(1) && plan_.lanes > 1) {
            blended_row_ = pad_.axes[0].blended(f32_lanes());
        }
        leave_undefined(out("result"));
        Piece piece;
        for (const PadAxis &axis : pad_.axes) {
            piece.push_back(axis.whole());
            is_regular_ = is_regular_ *
                          (axis.is_dynamic && piece.size() <= segmented_axes() ? axis.is_regular : Size(1));
        }
        define_piece(piece, equal(is_regular_, 0));
        define_pieces(piece, piece.size());

        bound({"source", "result"});
        s_.result = out("result");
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
        bool is_alone;  // It has no neighbours to share a vector with.
    };

    // Halide's lowering is quadratic in the pieces, and slow over dynamic bounds. So a dynamic problem is cut
    // along one axis fewer.
    size_t segmented_axes() const { return problem_.is_dynamic() ? 2 : 3; }

    // Whether the axes that are not cut up give this block their interior alone.
    Expr block_is_inside() const {
        Expr is_inside = Halide::Internal::const_true();
        for (size_t axis = segmented_axes(); axis < pad_.axes.size(); ++axis) {
            is_inside =
                is_inside && is_clear_of_borders(pad_.axes[axis], in_block(pad_.axes[axis].whole(), axis));
        }
        return is_inside;
    }

    // Most blocks meet no border of the axes that are not cut up, and there the interior is a copy.
    void define_with_copy(Piece piece) {
        if (!pad_.is_interior(piece, segmented_axes()) || pad_.is_interior(piece, piece.size())) {
            define_piece(piece, is_regular_);
            return;
        }
        define_piece(piece, is_regular_, !block_is_inside());
        for (size_t axis = segmented_axes(); axis < piece.size(); ++axis) {
            piece[axis] = {0, pad_.axes[axis].result_extent, {pad_.axes[axis].interior}};
        }
        define_piece(piece, is_regular_, block_is_inside());
    }

    std::vector<Segment> segments_of(size_t axis) const {
        const PadAxis &whole = pad_.axes[axis];
        if (axis >= segmented_axes()) {
            return {whole.whole()};
        }
        if (whole.is_dynamic) {
            return whole.regular_segments;
        }
        if (axis == 0 && blended_row_) {
            return {*blended_row_};
        }
        // The interior may be written whole, and then overwritten by the borders. That always pays along an
        // axis whose vectors it fills, and elsewhere only if it saves pieces. Both writes must be in one
        // block.
        const bool is_vectorised = axis == 0 || (axis == 1 && pad_.pixel.is(1) && !blended_row_);
        const bool may_overwrite = axis > 0 || pad_blocks_[0].count.is(1);
        return whole.segments(!may_overwrite ? max_axis_extent : is_vectorised ? 0 : 1);
    }

    // Defines a piece for every choice of segments on the innermost `axes` axes.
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
                    piece[inner] = {0, pad_.axes[inner].result_extent, {}};
                }
                define_piece(piece, is_regular_);
            } else {
                define_pieces(piece, axis);
            }
        }
    }

    // A vector of bf16 widens without a shuffle: a shift gives its even lanes, and a mask its odd ones.
    bool widens_in_place() const { return problem_.dtype == DataType::bf16; }

    int64_t f32_lanes() const {
        return std::max<int64_t>(plan_.lanes * element_bytes(problem_.dtype) / f32_bytes, 1);
    }

    Expr block_along(size_t axis) const {
        return *pad_block_ / i32(pad_blocks_[axis].stride) % i32(pad_blocks_[axis].count);
    }

    // The part of a segment that lies in this block.
    Range in_block(const Segment &segment, size_t axis) const {
        const Expr size = i32(pad_blocks_[axis].size);
        const Expr start = block_along(axis) * size;
        const Expr first = max(i32(segment.begin), start);
        return {first, min(i32(segment.end) - start, size) - (first - start)};
    }

    // Blocks that cut a row each take a share of a run's vectors. The last two may overlap, so they go
    // together.
    Range share_of(Size vectors) const {
        if (pad_blocks_[0].count.is(1)) {
            return {0, i32(vectors)};
        }
        const Expr pad_block = block_along(0);
        const auto first = [&](const Expr &index) {
            return min(index * i32(ceil_div(vectors, pad_blocks_[0].count)), i32(greater(vectors - 2, 0)));
        };
        return {first(pad_block),
                select(pad_block == i32(pad_blocks_[0].count - 1), i32(vectors), first(pad_block + 1)) -
                    first(pad_block)};
    }

    // A run is a range of the result that reads consecutive elements. It is the piece's whole width, unless
    // the pixels are mirrored or repeated, in which case each pixel is a run of its own.
    bool is_one_run(const Segment &columns) const { return pad_.pixel.is(1) || columns.runs_forward(); }

    // A dynamic run may turn out shorter than a vector, so it gets a scalar piece too.
    void define_piece(const Piece &piece, Size applies, const Expr &in_this_block = {}) {
        const Segment &columns = piece[0];
        const Size run = is_one_run(columns) ? (columns.end - columns.begin) * pad_.pixel : pad_.pixel;
        // Between a row's blended ends, narrower vectors leave more that is only copied.
        const bool is_wide = columns.blends.empty() || (widens_in_place() && run.is(plan_.lanes));
        const int64_t lanes = columns.is_mixed && pad_.pixel.is(1) ? 1 : is_wide ? plan_.lanes : f32_lanes();
        if (run.is_known() || lanes == 1) {
            define_update(piece, run, widest_vector(run, lanes), applies, in_this_block);
        } else {
            const bool may_be_short = may_be(below(pad_.pixel, lanes));
            define_update(piece, run, lanes, applies * (may_be_short ? at_most(lanes, run) : Size(1)),
                          in_this_block);
            define_update(piece, run, 1, applies * (may_be_short ? below(run, lanes) : Size(0)),
                          in_this_block);
        }
    }

    void define_update(const Piece &piece, Size run, int64_t lanes, Size applies, const Expr &in_this_block) {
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
            region.push_back(in_block(piece[axis], axis));
        }
        if (!surely(applies)) {
            region.back().extent *= i32(applies);
        }
        if (in_this_block.defined()) {
            region.back().extent = select(in_this_block, region.back().extent, 0);
        }
        const RDom r(region, "piece" + std::to_string(s_.pieces.size()));
        Index index;
        for (int i = 2; i < r.dimensions(); ++i) {
            index.emplace_back(r[i]);
        }
        // The last vector moves back, to end with the run.
        const Expr first = r[1] * i32(lanes);
        Expr in_pixel =
            (may_be(pad_.pixel % lanes) ? min(Halide::likely(first), i32(run - lanes)) : first) + r[0];
        if (pad_.pixel.is(1)) {
            index[0] += std::exchange(in_pixel, 0);
        }

        const Size rows = piece[1].end - piece[1].begin;
        const bool has_sources =
            std::ranges::none_of(piece, [](const Segment &segment) { return segment.terms.empty(); });
        const bool sums = has_sources && std::ranges::any_of(piece, [&](const Segment &segment) {
                              return !sources(segment).is(1) || !segment.blends.empty();
                          });
        const Expr value = has_sources ? gathered({piece, index, in_pixel, Index(piece.size()), sums,
                                                   lanes == 1 && surely(below(rows, plan_.lanes / 2))})
                                       : fill();
        out("result")(buffer_index(index, in_pixel, &PadAxis::result_extent, shape_of("result"))) =
            sums ? narrow_plain(value, problem_.dtype, get_target()) : value;
        s_.pieces.push_back(
            {.lane = r[0],
             .vector = r[1],
             .row = r[3],
             .lanes = lanes,
             .vectors = pad_blocks_[0].count.is(1) && vectors.is_known() ? vectors.least() : 0,
             .rows = rows.is_known() ? rows.least() : plan_.block.rows,
             .is_blended = !columns.blends.empty(),
             .is_interior = pad_.is_interior(piece, piece.size()),
             .rounds = sums && problem_.dtype != DataType::f32,
             .splits_even_and_odd_lanes =
                 sums && widens_in_place() && lanes > 1 && lanes == plan_.lanes && columns.runs_forward()});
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
        Size looped_terms = 1;
        for (size_t axis = element.piece.size(); axis-- > 0;) {
            if (is_looped(element.piece, axis)) {
                loops.emplace_back(0, i32(sources(element.piece[axis])));
                looped_terms = looped_terms * sources(element.piece[axis]);
            }
        }
        const RDom n = loops.empty() ? RDom() : RDom(loops);
        Expr terms = written_out(element, element.piece.size(), n, 0);
        if (loops.empty()) {
            return terms;
        }
        return surely(at_most(looped_terms, most_terms_in_f32))
                   ? sum(n, terms)
                   : ieee::to_single(sum(n, Halide::cast<double>(terms)));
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
        const Segment &segment = element.piece[axis];
        const bool looped = is_looped(element.piece, axis);
        const auto term = [&](const Expr &n) {
            const auto [source, exists] =
                nth_source(segment.terms, element.index[axis], n, !segment.is_mixed);
            element.source[axis] = source;
            const Expr inner = written_out(element, axis, loops, next_loop + (looped ? 1 : 0));
            return !segment.is_mixed ? inner
                                     : strict_float(select(exists, inner, element.sums ? 0.0F : fill()));
        };
        Expr total = looped ? term(loops[next_loop]) : term(0);
        for (int n = 1; !looped && n < sources(segment); ++n) {
            total = strict_float(total + term(n));
        }
        for (const Blend &blend : segment.blends) {
            total = strict_float(total + blended(element, blend));
        }
        return total;
    }

    // Gives the border terms of a row in the lanes that take them. The other lanes hold minus zero, so a
    // vector that meets no border has nothing left to add. F16C would load a lone value into a register that
    // is in use, so f16 is widened last.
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
        return in("source")(
            buffer_index(element.source, element.in_pixel, &PadAxis::source_extent, shape_of("source")));
    }

    BufferIndex buffer_index(const Index &index, const Expr &in_pixel, Size PadAxis::*extent,
                             const BufferShape &buffer) const {
        Expr plane = 0;
        for (size_t axis = index.size() - 1; axis >= 2; --axis) {
            plane = plane * i32(pad_.axes[axis].*extent) + index[axis];
        }
        BufferIndex at = {index[0] * i32(pad_.pixel) + in_pixel, index[1], plane};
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

    // The constant is made from its bits, since Halide would lose a NaN.
    Expr constant(double value) const {
        const uint32_t bits = to_bits(value, problem_.dtype);
        return problem_.dtype == DataType::f32 ? Halide::reinterpret<float>(Expr(bits))
                                               : Expr(static_cast<uint16_t>(bits));
    }

    Halide::GeneratorInput<int> *pad_block_ = nullptr;
    PadGeometry pad_;
    std::optional<Segment> blended_row_;
    Size is_regular_ = 1;
    std::vector<PadBlockAxis> pad_blocks_;
    PadStages s_;
};

}  // namespace

GeneratedPipeline generate_pad(const Pad &problem, const PadPlan &plan, const PipelineRequest &request) {
    return PadGenerator::build(problem, plan, request);
}

}  // namespace tilewright
