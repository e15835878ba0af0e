// `pad` and `pad_grad`: one fold of the gather of gather.h.
//
// The result is written in pieces, each one segment of every axis, so that within a piece every element has
// the same terms and needs no test. A piece with one source is copied as bits. Any other is summed in f32, in
// a fixed order, and rounded once.
//
// The number of pieces is a product over the axes, so those past the third, which are rarely padded, are not
// cut up: their terms are tested at run time.
#include <algorithm>
#include <bit>

#include "generators/kernel_generator.h"
#include "generators/terms.h"
#include "problem/integers.h"
#include "problem/narrow_float.h"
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

constexpr size_t segmented_axes = 3;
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
        (*result_)(Halide::Var("x"), Halide::Var("y"), Halide::Var("plane")) = Halide::undef(result_->type());
        Piece piece(gather_.axes.size());
        define_pieces(piece, piece.size());

        set_dense_bounds(*source_, signature_.source);
        set_dense_bounds(*result_, signature_.result);
        s_.result = *result_;
        tilewright::schedule(s_, plan_);
    }

private:
    struct Element {
        const Piece &piece;
        Index index;
        Expr in_pixel;
        Index source;
        bool sums;
    };

    // Every choice of segments on the innermost `axes` axes.
    void define_pieces(Piece &piece, size_t axes) {
        if (axes == 0) {
            define_piece(piece);
            return;
        }
        const size_t axis = axes - 1;
        // Whole rows and columns fill whole vectors; elsewhere, overwriting only pays in fewer pieces. It
        // needs both writes to be in one fold.
        const bool is_vectorised = axis == 0 || (axis == 1 && gather_.pixel == 1);
        const bool may_overwrite = axis > 0 || folds_[0].count == 1;
        const int64_t most_plain = !may_overwrite ? gather_.axes[axis].result_extent : is_vectorised ? 0 : 1;
        const GatherAxis &whole = gather_.axes[axis];
        for (const Segment &segment : axis < segmented_axes
                                          ? whole.segments(most_plain)
                                          : std::vector{Segment{0, whole.result_extent, whole.terms()}}) {
            piece[axis] = segment;
            if (segment.terms.empty()) {
                // Nothing further in can give these elements a source.
                for (size_t inner = 0; inner < axis; ++inner) {
                    piece[inner] = {0, gather_.axes[inner].result_extent, {}};
                }
                define_piece(piece);
            } else {
                define_pieces(piece, axis);
            }
        }
    }

    Expr fold_along(size_t axis) const { return *fold_ / i32(folds_[axis].stride) % i32(folds_[axis].count); }

    // The part of a segment that lies in this fold.
    Range in_fold(const Segment &segment, size_t axis) const {
        const int size = i32(folds_[axis].size);
        const Expr start = fold_along(axis) * size;
        const Expr first = max(i32(segment.begin), start);
        return {first, min(i32(segment.end) - start, size) - (first - start)};
    }

    // Folds that cut a row each take a share of a run's vectors. The last two may overlap, so they go
    // together.
    Range share_of(int64_t vectors) const {
        const Expr fold = fold_along(0);
        const auto first = [&](const Expr &index) {
            return min(index * i32(ceil_div(vectors, folds_[0].count)),
                       i32(std::max<int64_t>(vectors - 2, 0)));
        };
        return {first(fold),
                select(fold == i32(folds_[0].count - 1), i32(vectors), first(fold + 1)) - first(fold)};
    }

    void define_piece(const Piece &piece) {
        // A run is the piece's whole width, unless pixels move as blocks against the order of their elements.
        const Segment &columns = piece[0];
        const int64_t pixel = gather_.pixel;
        const int64_t width = columns.end - columns.begin;
        const bool one_run =
            pixel == 1 || std::ranges::all_of(columns.terms, [](const Term &t) { return t.slope == 1; });
        const int64_t run = one_run ? width * pixel : pixel;
        const auto lanes =
            static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(run, plan_.tile.lanes))));
        const int64_t vectors = ceil_div(run, lanes);

        Halide::Region region = {
            {0, i32(lanes)}, share_of(vectors), {i32(columns.begin), one_run ? 1 : i32(width)}};
        for (size_t axis = 1; axis < piece.size(); ++axis) {
            region.push_back(in_fold(piece[axis], axis));
        }
        const RDom r(region, "piece" + std::to_string(s_.pieces.size()));
        Index index;
        for (int i = 2; i < r.dimensions(); ++i) {
            index.emplace_back(r[i]);
        }
        // The last vector moves back, to end with the run.
        Expr in_pixel = min(Halide::likely(r[1] * i32(lanes)), i32(run - lanes)) + r[0];
        if (pixel == 1) {
            index[0] += std::exchange(in_pixel, 0);
        }

        const bool has_sources =
            std::ranges::none_of(piece, [](const Segment &segment) { return segment.terms.empty(); });
        const bool sums = has_sources && std::ranges::any_of(piece, [&](const Segment &segment) {
                              return sources(segment) > 1;
                          });
        const Expr value =
            has_sources ? gathered({piece, index, in_pixel, Index(piece.size()), sums}) : fill();
        (*result_)(buffer_index(index, in_pixel, &GatherAxis::result_extent)) =
            sums ? narrow_sum(value, problem_.dtype, get_target()) : value;
        s_.pieces.push_back({r[0], r[1], r[3], lanes, folds_[0].count == 1 ? vectors : 0,
                             piece[1].end - piece[1].begin, sums && problem_.dtype != DataType::f32});
    }

    int64_t sources(const Segment &segment) const { return problem_.is_gradient() ? segment.sources() : 1; }

    // Short sums are written out. The others share one loop nest.
    bool is_looped(const Piece &piece, size_t axis) const {
        return sources(piece[axis]) > (axis < segmented_axes ? most_terms_written_out : 1);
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
            return element.sums ? widen(stored, problem_.dtype, get_target()) : stored;
        }
        const size_t axis = axes - 1;
        const bool looped = is_looped(element.piece, axis);
        const auto term = [&](const Expr &n) {
            const auto [source, exists] = nth_source(element.piece[axis], element.index[axis], n);
            element.source[axis] = source;
            const Expr inner = written_out(element, axis, loops, next_loop + (looped ? 1 : 0));
            return !is_mixed(element.piece[axis])
                       ? inner
                       : strict_float(select(exists, inner, element.sums ? 0.0F : fill()));
        };
        Expr total = looped ? term(loops[next_loop]) : term(0);
        for (int n = 1; !looped && n < sources(element.piece[axis]); ++n) {
            total = strict_float(total + term(n));
        }
        return total;
    }

    Expr load(const Element &element) const {
        std::vector<Expr> index = buffer_index(element.source, element.in_pixel, &GatherAxis::source_extent);
        for (size_t i = 0; i < index.size(); ++i) {
            index[i] = Halide::unsafe_promise_clamped(index[i], 0, i32(signature_.source.extents[i] - 1));
        }
        return (*source_)(index);
    }

    std::vector<Expr> buffer_index(const Index &index, const Expr &in_pixel,
                                   int64_t GatherAxis::*extent) const {
        Expr plane = 0;
        for (size_t axis = index.size() - 1; axis >= 2; --axis) {
            plane = plane * i32(gather_.axes[axis].*extent) + index[axis];
        }
        return {index[0] * i32(gather_.pixel) + in_pixel, index[1], plane};
    }

    // From its bits, since Halide would lose a NaN.
    Expr fill() const {
        const uint32_t bits = to_bits(problem_.value, problem_.dtype);
        return problem_.dtype == DataType::f32 ? Halide::reinterpret<float>(Expr(bits))
                                               : Expr(static_cast<uint16_t>(bits));
    }

    Halide::GeneratorInput<int> *fold_ = nullptr;
    InputBuffer *source_ = nullptr;
    OutputBuffer *result_ = nullptr;
    Gather gather_;
    std::vector<FoldAxis> folds_;
    GatherStages s_;
};

}  // namespace

Halide::Module generate_gather(const Problem &problem, const Plan &plan, const Halide::Target &target,
                               const std::string &name) {
    return GatherGenerator::build(problem, plan, target, name);
}

}  // namespace tilewright
