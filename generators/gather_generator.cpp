// `pad` and `pad_grad`: the gather of gather.h.
//
// Most elements have one source and are copied as bits. The others are summed in f32 in a fixed order, and
// rounded once.
#include <algorithm>

#include "generators/kernel_generator.h"
#include "problem/narrow_float.h"
#include "schedules/scheduler.h"
#include "schedules/tiling/gather.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;

Expr covers(const Term &term, const Expr &index) {
    return index >= i32(term.begin) && index < i32(term.end);
}

// The first source of a term. Where the term does not apply, some index that is safe to read.
Expr first_source(const Term &term, const Expr &index) {
    return i32(term.origin) + i32(term.slope) * clamp(index, i32(term.begin), i32(term.end - 1));
}

// The sources of one result index along an axis of rows or planes.
struct Sources {
    const GatherAxis &axis;
    Expr index;

    Expr count() const {
        Expr total = 0;
        for (const Term &term : axis.terms()) {
            total += select(covers(term, index), i32(term.repeat), 0);
        }
        return axis.is_identity() ? 1 : total;
    }

    Expr is_plain() const {
        return axis.is_identity() ? Halide::Internal::const_true()
                                  : index >= i32(axis.plain_begin) && index < i32(axis.plain_end);
    }

    // `n` is below `count()`, or zero.
    Expr nth(const Expr &n) const {
        if (axis.is_identity()) {
            return index + n;
        }
        Expr source = n;
        Expr passed = 0;
        for (const Term &term : axis.terms()) {
            source = select(covers(term, index) && n >= passed, first_source(term, index) + n - passed, source);
            passed += select(covers(term, index), i32(term.repeat), 0);
        }
        return Halide::unsafe_promise_clamped(source, 0, i32(axis.source_extent - 1));
    }
};

struct Row {
    Expr y, plane;
};

class GatherGenerator : public KernelGenerator<GatherGenerator> {
public:
    void configure() {
        source_ = add_dense_input("source", signature_.source);
        result_ = add_dense_output("result", signature_.result);
    }

    void generate() {
        gather_ = make_gather(problem_);
        outer_.push_back({gather_.rows, s_.y});
        Expr plane = s_.plane;
        for (const GatherAxis &axis : gather_.planes) {
            outer_.push_back({axis, plane % i32(axis.result_extent)});
            plane = plane / i32(axis.result_extent);
        }

        define_plain_rows();
        define_other_rows();
        (*result_)(s_.x, s_.y, s_.plane) = s_.folded(s_.x, s_.y, s_.plane);

        set_dense_bounds(*source_, signature_.source);
        set_dense_bounds(*result_, signature_.result);
        s_.result = *result_;
        tilewright::schedule(s_, plan_);
    }

private:
    int pixel() const { return i32(gather_.pixel); }
    Expr column() const { return s_.x / pixel(); }
    Expr in_columns(int64_t begin, int64_t end) const { return s_.x >= i32(begin) * pixel() && s_.x < i32(end) * pixel(); }
    Expr wide(const Expr &stored) const { return widen(stored, problem_.dtype, get_target()); }
    Expr rounded(const Expr &sum) const { return narrow(sum, problem_.dtype, get_target()); }

    Expr fill() const {
        const uint32_t bits = to_bits(problem_.value, problem_.dtype);
        return problem_.dtype == DataType::f32 ? Expr(bits) : Expr(static_cast<uint16_t>(bits));
    }

    // The source row at `index_along(i)` on each outer axis i.
    template <typename IndexAlong>
    Row source_row(IndexAlong index_along) const {
        Expr plane = 0;
        for (size_t i = outer_.size() - 1; i > 0; --i) {
            plane = plane * i32(outer_[i].axis.source_extent) + index_along(i);
        }
        return {index_along(0), plane};
    }

    // The bits of a term's `repeat`th source. Where the term does not apply, those of some other element.
    Expr load(const Term &term, const Row &row, const Expr &repeat = 0) const {
        const Expr x = term.slope == 1 ? clamp(Halide::likely(s_.x), i32(term.begin) * pixel(), i32(term.end) * pixel() - 1) +
                                             i32(term.origin) * pixel()
                                       : (first_source(term, column()) + repeat) * pixel() + s_.x % pixel();
        return (*source_)(x, row.y, row.plane);
    }

    Expr as_bits(const Expr &stored) const { return reinterpret(fill().type(), stored); }
    Expr from_bits(const Expr &bits) const { return reinterpret(source_->type(), bits); }

    // A term's sources, added in order.
    Expr term_sum(const Term &term, const Row &row) const {
        if (term.repeat == 1) {
            return wide(load(term, row));
        }
        const RDom repeat(0, i32(term.repeat));
        return sum(repeat, wide(load(term, row, repeat)));
    }

    // The value in columns [begin, end) of a row that has one source row.
    Expr border_value(int64_t begin, int64_t end, const Row &row) const {
        Expr bits = fill();
        Expr total = 0.0F;
        for (const Term &term : gather_.columns.terms()) {
            if (term.begin >= end || term.end <= begin) {
                continue;
            }
            const bool everywhere = term.begin <= begin && term.end >= end;
            const Expr applies = everywhere ? Halide::Internal::const_true() : covers(term, column());
            if (problem_.is_gradient()) {
                total = total + select(applies, term_sum(term, row), 0.0F);
            } else {
                bits = select(applies, as_bits(load(term, row)), bits);
            }
        }
        return problem_.is_gradient() ? rounded(strict_float(total)) : from_bits(bits);
    }

    // A row's first source. A gradient needs that only for plain rows, where it is the interior's.
    Row first_source_row(const Expr &zero) const {
        if (!problem_.is_gradient()) {
            return source_row([&](size_t i) { return outer_[i].nth(zero); });
        }
        return source_row([&](size_t i) {
            const Term &interior = outer_[i].axis.interior;
            return zero + (interior.empty() ? 0 : first_source(interior, outer_[i].index));
        });
    }

    void add_band(std::vector<GatherStages::Band> &bands, Func &func, const RDom &domain, int64_t columns,
                  const Expr &value) const {
        bands.push_back({func.num_update_definitions(), columns * pixel(), domain});
        func(s_.x, s_.y, s_.plane) = value;
    }

    // Treats every row as if it had only its first source row.
    void define_plain_rows() {
        const GatherAxis &columns = gather_.columns;
        s_.folded = Func("folded");
        s_.folded(s_.x, s_.y, s_.plane) =
            columns.interior.empty() ? from_bits(fill()) : load(columns.interior, first_source_row(0));

        for (const auto &[begin, end] : {std::pair(int64_t{0}, columns.plain_begin),
                                         std::pair(columns.plain_end, columns.result_extent)}) {
            if (begin < end) {
                RDom first(0, 1, "first");
                first.where(in_columns(begin, end));
                add_band(s_.column_bands, s_.folded, first, end - begin,
                         select(first == 0, border_value(begin, end, first_source_row(first)), from_bits(fill())));
            }
        }
    }

    // The rows of a gradient that have several source rows, and the rows of either op that have none.
    void define_other_rows() {
        const auto all_plain = [](const Sources &sources) {
            return sources.axis.plain_end - sources.axis.plain_begin == sources.axis.result_extent;
        };
        if (std::ranges::all_of(outer_, all_plain) || (!problem_.is_gradient() && problem_.mode != PadMode::constant)) {
            return;
        }
        Expr is_plain = Halide::Internal::const_true();
        for (const Sources &sources : outer_) {
            is_plain = is_plain && sources.is_plain();
        }
        RDom once(0, 1, "once");
        once.where(!is_plain);
        const Expr value = problem_.is_gradient() ? rounded(define_wide()) : from_bits(fill());
        add_band(s_.row_bands, s_.folded, once, gather_.columns.result_extent,
                 select(once == 0, value, from_bits(fill())));
    }

    Expr define_wide() {
        Halide::Region choices;
        for (const Sources &sources : outer_) {
            choices.emplace_back(0, i32(sources.axis.most_sources()));
        }
        s_.wide = Func("wide");
        s_.wide(s_.x, s_.y, s_.plane) = 0.0F;
        for (const Term &term : gather_.columns.terms()) {
            RDom choice(choices, "choice");
            choice.where(in_columns(term.begin, term.end));
            for (size_t i = 0; i < outer_.size(); ++i) {
                choice.where(choice[static_cast<int>(i)] < outer_[i].count());
            }
            const Row row = source_row([&](size_t i) { return outer_[i].nth(choice[static_cast<int>(i)]); });
            add_band(s_.wide_bands, s_.wide, choice, term.end - term.begin,
                     strict_float(s_.wide(s_.x, s_.y, s_.plane) + term_sum(term, row)));
        }
        return s_.wide(s_.x, s_.y, s_.plane);
    }

    InputBuffer *source_ = nullptr;
    OutputBuffer *result_ = nullptr;
    Gather gather_;
    std::vector<Sources> outer_;  // Rows, then planes.
    GatherStages s_;
};

}  // namespace

Halide::Module generate_gather(const Problem &problem, const Plan &plan, const Halide::Target &target,
                               const std::string &name) {
    return GatherGenerator::build(problem, plan, target, name);
}

}  // namespace tilewright
