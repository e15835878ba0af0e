// What a generator hands to the scheduler: its Funcs, and the names of their loops.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <Halide.h>

#include "generators/sizes.h"

namespace tilewright {

// Within a Winograd tile.
struct TileVars {
    std::array<Halide::Var, 3> in_tile = {Halide::Var("tile_x"), Halide::Var("tile_y"),
                                          Halide::Var("tile_z")};
};

// Positions and channels of the product are named by tile: (m, m_tile) and (lane, n_tile).
struct ContractionVars : TileVars {
    Halide::Var lane{"lane"}, m{"m"}, m_tile{"m_tile"}, n_tile{"n_tile"};
    Halide::Var step{"step"}, phase{"phase"}, set{"set"}, patch{"patch"};
    Halide::Var c{"c"}, x{"x"}, y{"y"}, chunk{"chunk"}, slice{"slice"};
};

// A Winograd transform along one axis of `in_tile`.
struct TransformStage {
    Halide::Func func;
    int axis = 0;
    std::array<int64_t, 3> extents{};
};

struct ContractionStages : ContractionVars {
    Halide::Func source;  // (c, n_tile, x, y, chunk, phase, set, patch): a patch's view, padded and in f32.
    Halide::Func
        strip;  // (c, x, tile_y, tile_z, n_tile, y, ...): what a row of that reads of a planar tensor.
    // (c, x, patch), for each axis: where in the padded gradient a border position's copies lie, or -1.
    std::vector<Halide::Func> padded_places;
    Halide::Func
        meetings;          // (tap, m_tile, patch): zero where a tap meets nothing throughout a border's tile.
    Halide::Func weights;  // (lane, c, slice, n_tile, phase, set)
    Halide::Func partial;  // (lane, m, m_tile, n_tile, phase, set, patch, step): the products of one K step.
    Halide::Func sum;      // (lane, m, m_tile, n_tile, phase, set, patch)
    Halide::Func pixels;   // (lane, x, tile_y, tile_z, y, n_tile, ...): a planar result's rows, if it is
                           // stored by them.
    Halide::Func result;   // Its first update scatters `sum` into the tensor.

    // With Winograd, `source` is not defined, and `phase` counts points as well from `weights` to `sum`.
    std::vector<TransformStage> source_transform;  // (c, in_tile..., x, y, chunk, phase, set, patch)
    std::vector<TransformStage> result_transform;  // (lane, in_tile..., m, m_tile, n_tile, phase, set, patch)

    struct {
        Halide::RVar channel, column, row;  // A row is a run of consecutive column taps.
    } taps;                                 // Of `partial`.
    std::vector<Halide::RVar> copies;       // Of `source`, which on a border is a sum.
    Halide::RVar steps;                     // Of `sum`, where K takes more than one step.
    struct {
        Halide::RVar lane, m, m_tile, n_tile, phase, set, patch;
        std::array<Halide::RVar, 3> in_tile;
    } store;  // Of `result`.
};

// It has no `weights`. Its `taps` are a patch's columns, rows and planes, and its store has no phase or
// patch.
struct WeightGradientStages : ContractionStages {
    Halide::Func gradient;  // (lane, in_tile..., x, y, n_tile, set, patch): a patch of the output's gradient.
    std::vector<TransformStage> gradient_transform;  // With Winograd; `gradient` is its last.
    Halide::Func share;  // (lane, in_tile..., m, m_tile, n_tile, set, patch): the taps that one task yields.
    Halide::RVar round;
    Halide::Func total;  // The same, added up over the parts.
};

struct BiasStages {
    Halide::Var lane{"lane"}, channel{"channel"}, part{"part"};
    Halide::RVar position, image;
    Halide::Func parts;  // (lane, channel, part)
    bool is_planar = false;
};

struct PackingStages : TileVars {
    Halide::Var lane{"lane"}, k{"k"}, tile{"tile"}, point{"point"}, phase{"phase"};
    Halide::Func taps;                      // (lane, in_tile..., k, tile, phase), as are the passes.
    std::vector<TransformStage> transform;  // Empty without Winograd.
    Halide::Func packed;                    // (lane, k, tile, point, phase)
};

struct ScanStages {
    Halide::Var lane{"lane"}, part{"part"}, image{"image"};
    Halide::RVar vector;
    Halide::Func lanes;     // (lane, part), where the parts count on through the images.
    Halide::Func parts;     // (part)
    Halide::Func exponent;  // (image)
};

struct PadStages {
    // One update of `result`.
    struct Piece {
        Halide::RVar lane, vector, row;
        int64_t lanes = 1;
        int64_t vectors = 0;  // In each run of the piece, or zero if that differs from block to block.
        int64_t rows = 1;
        bool is_blended = false;
        bool is_interior = false;
        bool rounds = false;
        bool splits_even_and_odd_lanes = false;  // Its even lanes apart from its odd ones.
    };

    Halide::Func result;
    std::vector<Piece> pieces;
};

// For an update that writes no element twice with different values, which Halide cannot prove of a scatter;
// it would neither vectorise such loops, nor reorder them, nor run them in parallel.
inline void declare_order_free(Halide::Func &func, int update) {
    for (Halide::Internal::Dim &dim : func.function().update(update).schedule().dims()) {
        if (dim.is_rvar()) {
            dim.dim_type = Halide::Internal::DimType::PureRVar;
        }
    }
}

}  // namespace tilewright
