#include "schedules/tiled/product.h"

#include "generators/ieee.h"
#include "generators/numerics.h"
#include "schedules/tiled/border_view.h"
#include "schedules/tiled/k_packing.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/source_view.h"

namespace tilewright {

using Halide::Expr;
using Halide::Func;

namespace {

void stage_or_transform(ContractionStages &s, const Geometry &geometry, const TileFunction &view) {
    if (geometry.is_winograd()) {
        s.source_transform = define_transform("source", geometry.product, &WinogradMatrices::source, s, s.c,
                                              {s.x, s.y, s.chunk, s.phase, s.set, s.patch}, view);
    } else {
        s.source = Func("source_panel");
        s.source(s.c, s.n_tile, s.x, s.y, s.chunk, s.phase, s.set, s.patch) = view({0, 0, 0});
    }
}

}  // namespace

void define_source(ContractionStages &s, const Convolution &problem, const Geometry &geometry,
                   const Halide::Target &target, const ReadElement &read) {
    const ReadElement widened = [&](const ElementIndex &at) { return operand(read(at), problem, target); };
    if (geometry.plan.is_border_pass()) {
        define_border_source(s, problem, geometry, widened);
        return;
    }
    const ReadElement pairs = [&](const ElementIndex &at) {
        return Halide::reinterpret<float>(
            k_packed_reader(problem, geometry, read, Halide::cast<uint16_t>(0))(at));
    };
    stage_or_transform(s, geometry,
                       define_view(s, problem, geometry, geometry.packs_k() ? pairs : widened, 0.0F));
}

// A source that is transformed stays summable until the transform's last stage.
void define_source(ContractionStages &s, const Convolution &problem, const Geometry &geometry,
                   const ExactArithmetic &arithmetic, const ReadElement &read) {
    const ReadElement bytes = k_packed_reader(problem, geometry, read, arithmetic.stored_zero_point());
    const ReadElement converted = [&](const ElementIndex &at) {
        return geometry.is_winograd() ? arithmetic.summable_source(bytes(at))
                                      : arithmetic.source_element(bytes(at));
    };
    stage_or_transform(s, geometry, define_view(s, problem, geometry, converted, arithmetic.padding()));
    if (geometry.is_winograd()) {
        Expr &value = s.source_transform.back().func.function().definition().values().front();
        value = arithmetic.element(value);
    }
}

Expr source_factor(const ContractionStages &s, const Geometry &g, const Expr &patch, const Position &position,
                   const SourceTap &tap) {
    const auto in_window = [](const WindowAxis &window, const AxisPhase &phase, const Expr &position,
                              const Expr &tap) {
        return position * i32(window.position_step) + tap * i32(window.tap_step) +
               (window.is_staggered ? phase.stagger() : 0);
    };
    const StridePhase phase(g.product, s.phase);
    const Expr x = in_window(g.columns, phase.width, position.column, tap.column);
    const Expr y = in_window(g.rows, phase.height, position.row, tap.row) +
                   position.plane * i32(greater(g.plane_pitch - g.patch.rows * g.rows.position_step, 0));
    if (g.is_winograd()) {
        const int points = i32(g.product.points());
        const AxisIndices point = point_indices(g.product, s.phase % points);
        return s.source_transform.back().func(tap.channel, point[0], point[1], point[2], x, y, tap.chunk,
                                              s.phase / points, s.set, patch);
    }
    const Expr panel = s.phase / i32(g.phases_per_panel);
    return g.is_depthwise() ? s.source(s.lane, s.n_tile, x, y, tap.chunk, panel, 0, patch)
                            : s.source(tap.channel, 0, x, y, tap.chunk, panel, s.set, patch);
}

void define_sums(ContractionStages &s, const Geometry &geometry, const RegisterTile &tile, const Expr &term,
                 Size stretches, const Expr &zero) {
    std::vector<Halide::Var> index = {s.lane, s.m, s.m_tile, s.n_tile, s.phase, s.set, s.patch, s.stretch};
    s.partial = Func("partial");
    s.partial(index) = zero;
    // Where padding repeats a source that is read in place, LLVM can see that two terms have the same x. It
    // would make x (a + b) of x a + x b, and an infinite x might then give no NaN. So those sums are strict.
    if (geometry.plan.panel.source_k == 0 && geometry.product.repeats_source() && term.type().is_float()) {
        s.partial(index) = ieee::add(s.partial(index), term);
    } else {
        s.partial(index) += term;
    }

    const auto partial = [&](const Expr &stretch) -> Expr {
        Expr total;
        for (int k = 0; k < tile.k_lanes; ++k) {
            const Expr part = s.partial(s.lane * i32(tile.k_lanes) + k, s.m, s.m_tile, s.n_tile, s.phase,
                                        s.set, s.patch, stretch);
            total = k == 0 ? part : total + part;
        }
        return total;
    };
    index.pop_back();
    s.sum = Func("sum");
    if (stretches.is(1)) {
        s.sum(index) = partial(0);
    } else {
        const Halide::RDom stretch(0, i32(stretches), "k");
        s.stretches = stretch.x;
        s.sum(index) = Halide::Internal::make_zero(term.type());
        s.sum(index) += partial(stretch);
    }
}

Expr finished_sum(ContractionStages &s, const Geometry &geometry, const std::vector<Expr> &at) {
    const Contraction &product = geometry.product;
    // A store by rows indexes the sums by a patch's columns and rows, which must be turned into (m, m_tile).
    const auto sum = [&](std::vector<Expr> index) -> Expr {
        if (geometry.stores_rows()) {
            std::tie(index[1], index[2]) = in_tiles(geometry, index[1], index[2]);
        }
        return s.sum(index);
    };
    if (!geometry.is_winograd()) {
        std::vector<Expr> index = at;
        index.erase(index.begin() + 1, index.begin() + 1 + std::ssize(s.in_tile));
        return sum(index);
    }
    s.result_transform = define_transform(
        "sum", product, &WinogradMatrices::result, s, s.lane,
        {s.m, s.m_tile, s.n_tile, s.phase, s.set, s.patch}, [&](const AxisIndices &point) -> Expr {
            return sum({s.lane, s.m, s.m_tile, s.n_tile,
                        s.phase * i32(product.points()) + point_number(product, point), s.set, s.patch});
        });
    return s.result_transform.back().func(at);
}

}  // namespace tilewright
