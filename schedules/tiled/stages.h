// A tuned form defines Funcs, and its schedule orders their loops. These structs carry the Funcs and the
// loops' names from the one to the other.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <Halide.h>

#include "generators/sizes.h"

namespace tilewright {

// These variables run within one Winograd tile, along its width, its height and its depth.
struct TileVars {
    std::array<Halide::Var, 3> in_tile = {Halide::Var("tile_x"), Halide::Var("tile_y"),
                                          Halide::Var("tile_z")};
};

// The product's positions are named (m, m_tile) and its result channels (lane, n_tile): a place within a
// register tile, and that tile's number. The staged source has channels c, columns x and rows y.
// docs/internals.md has a glossary of the other words.
struct ContractionVars : TileVars {
    Halide::Var lane{"lane"}, m{"m"}, m_tile{"m_tile"}, n_tile{"n_tile"};
    Halide::Var stretch{"step"}, phase{"phase"}, set{"set"}, patch{"patch"};
    Halide::Var c{"c"}, x{"x"}, y{"y"}, chunk{"chunk"}, slice{"slice"};
};

// A Winograd transform has one stage for each axis of `in_tile` that it transforms.
struct TransformStage {
    Halide::Func func;
    int axis = 0;
    std::array<int64_t, 3> extents{};
};

// Data flows through these Funcs in the order of their declarations. Each comment starts with its Func's
// variables.
struct ContractionStages : ContractionVars {
    // (c, x, tile_y, tile_z, n_tile, y, ...): the part of a planar source's row that a patch reads. It is
    // only defined where that is transposed in registers.
    Halide::Func strip;
    // (c, x, patch): in a border pass, where an element's copies lie in the padding, or -1. There is one for
    // each axis.
    std::vector<Halide::Func> padded_places;
    // (tap, m_tile, patch): in a border pass, this is zero where a tap meets nothing throughout a tile.
    Halide::Func meetings;
    // (c, n_tile, x, y, chunk, phase, set, patch): all that a patch reads of the source, padded, and in the
    // elements of the plan's arithmetic.
    Halide::Func source;
    // (c, in_tile..., x, y, chunk, phase, set, patch): with Winograd, these stages replace `source`. The
    // variable `phase` then counts the transform's points as well, from `weights` to `sum`.
    std::vector<TransformStage> source_transform;
    // (lane, c, slice, n_tile, phase, set): a view of the packed weights.
    Halide::Func weights;
    // (lane, m, m_tile, n_tile, phase, set, patch, step): a register tile's sums over one stretch of K.
    Halide::Func partial;
    // (lane, m, m_tile, n_tile, phase, set, patch): the sums over all of K.
    Halide::Func sum;
    // (lane, in_tile..., m, m_tile, n_tile, phase, set, patch): with Winograd, these transform the sums back.
    std::vector<TransformStage> result_transform;
    // (lane, x, tile_y, tile_z, y, n_tile, ...): a planar result's rows, if they are transposed in registers.
    Halide::Func pixels;
    // This is the output buffer. Its first update scatters the sums into it.
    Halide::Func result;

    // These are the loops of the updates. In a border pass, `source` adds up an element's `copies`.
    std::vector<Halide::RVar> copies;
    // `partial` adds up `taps`. There `column` counts the neighbouring taps that are taken together, and
    // `row` counts such groups within a stretch of K.
    struct {
        Halide::RVar channel, column, row;
    } taps;
    // `sum` adds up `steps`, if K takes more than one.
    Halide::RVar stretches;
    // The scatter into `result` runs over `store`.
    struct {
        Halide::RVar lane, m, m_tile, n_tile, phase, set, patch;
        std::array<Halide::RVar, 3> in_tile;
    } store;
};

// A weight gradient multiplies the source by the output's gradient, so it has no `weights`. Its `taps` are a
// patch's columns, rows and planes, and its store has no phase or patch.
struct WeightGradientStages : ContractionStages {
    // (lane, in_tile..., x, y, n_tile, set, patch): a patch of the output's gradient. With Winograd, it is
    // the last stage of `gradient_transform`.
    Halide::Func gradient;
    std::vector<TransformStage> gradient_transform;
    // (lane, in_tile..., m, m_tile, n_tile, set, patch): what one task adds to the weights' gradient, over
    // its rounds.
    Halide::Func share;
    Halide::RVar round;
    Halide::Func total;  // This adds up the shares of all the parts.
};

struct BiasStages {
    Halide::Var lane{"lane"}, channel{"channel"}, part{"part"};
    Halide::RVar position, image;
    Halide::Func parts;  // (lane, channel, part)
    bool is_planar = false;
};

struct PackingStages : TileVars {
    Halide::Var lane{"lane"}, k{"k"}, tile{"tile"}, point{"point"}, phase{"phase"};
    Halide::Func taps;  // (lane, in_tile..., k, tile, phase), as are the transform's stages.
    std::vector<TransformStage> transform;  // This is empty without Winograd.
    Halide::Func filter_sums;               // (lane, tile, phase), if the arithmetic multiplies bytes.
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

// Tells Halide that an update never writes two different values to one element. It cannot prove that of a
// scatter, and so would neither vectorise the update's loops, nor reorder them, nor run them in parallel.
inline void declare_order_free(Halide::Func &func, int update) {
    for (Halide::Internal::Dim &dim : func.function().update(update).schedule().dims()) {
        if (dim.is_rvar()) {
            dim.dim_type = Halide::Internal::DimType::PureRVar;
        }
    }
}

}  // namespace tilewright
