#include "schedules/prefetch.h"

#include "problem/integers.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Internal::Call;

constexpr const char *prefetch_mark = "tilewright_prefetching";  // (value, is_wanted, offset)
constexpr int line_floats = 16;

Expr wide(const Expr &number) {
    return cast<int64_t>(number);
}

// Where the weights begin that the block multiplies after this tile's. It counts on through tiles along N,
// points, K steps and then blocks, as the loops do.
Expr next_weights(const ContractionStages &s, const Geometry &g, const Expr &step_floats) {
    const int width = i32(g.plan.tile.width());
    const Expr tile_floats = wide(i32(g.packed_rows())) * width;
    const Expr point_floats = tile_floats * i32(g.n_tiles) * i32(g.product.sets);
    const Expr here =
        s.phase * point_floats + (s.set * i32(g.n_tiles) + s.n_tile) * tile_floats + s.step * step_floats + width;

    struct Loop {
        Expr index, extent, floats;
    };
    const Expr block_tiles = i32(ceil_div(g.block_n, g.plan.tile.n));
    Expr jump = block_tiles * tile_floats;
    for (const Loop &loop : {Loop{s.step, i32(g.k_steps), step_floats},
                             Loop{s.phase, i32(g.product.points()), point_floats},
                             Loop{s.n_tile, block_tiles, tile_floats}}) {
        const Expr last = loop.extent - 1;
        jump = select(loop.index % loop.extent == last, jump - last * loop.floats, loop.floats);
    }
    return here + jump;
}

// Halide's intrinsic asks for a line that will be read once, which bypasses L2; so this calls LLVM's. An
// address past the buffer's end does no harm.
Expr prefetch_into_l2(const Expr &packed_index) {
    constexpr int to_read = 0;
    constexpr int into_l2 = 2;
    constexpr int as_data = 1;
    const Expr packed = Halide::Internal::Variable::make(Halide::Handle(), "packed");
    const Expr address = reinterpret(Halide::Int(64), packed) + packed_index * i32(f32_bytes);
    return Call::make(Halide::Int(32), "llvm.prefetch.p0",
                      {reinterpret(Halide::Handle(), address), to_read, into_l2, as_data}, Call::Extern);
}

class InsertPrefetches : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Call *call) override {
        using namespace Halide::Internal;
        if (call->name != prefetch_mark) {
            return IRMutator::visit(call);
        }
        const auto scalar = [](const Expr &e) { return simplify(e.type().is_vector() ? extract_lane(e, 0) : e); };
        const Expr &value = call->args[0];
        if (!is_const_one(scalar(call->args[1]))) {
            return value;
        }
        return Call::make(value.type(), Call::return_second, {prefetch_into_l2(scalar(call->args[2])), value},
                          Call::Intrinsic);
    }
};

}  // namespace

//   for tile along M:             all multiply by the same weights
//     for row of those weights:
//       prefetch the next few floats of the next weights, so that the last row of the last tile ends them
void prefetch_weights(ContractionStages &s, const Geometry &g) {
    const Plan::Tile &tile = g.plan.tile;
    const int m_tiles = i32(g.plan.block.m / tile.m);
    const int floats_per_row = i32(ceil_div(tile.width(), m_tiles));
    const Expr run_rows = i32(ceil_div(g.channel_run, tile.k_lanes));
    const Expr rows = i32(g.slices_per_step()) * run_rows;
    const Expr row = (s.taps.row * i32(g.row_taps()) + s.taps.column) * run_rows + s.taps.channel;
    const Expr offset = next_weights(s, g, wide(rows) * i32(tile.width())) +
                        (wide(s.m_tile % m_tiles) * rows + wide(row)) * floats_per_row + s.m * line_floats;
    // Each of a tile's first positions takes one line.
    const Expr is_wanted = s.lane == 0 && s.m * line_floats < floats_per_row;

    Expr &value = s.partial.function().update().values().front();
    value = Call::make(value.type(), prefetch_mark, {value, is_wanted, offset}, Call::PureExtern);
}

void add_prefetch_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new InsertPrefetches);  // The pipeline deletes it.
}

}  // namespace tilewright
