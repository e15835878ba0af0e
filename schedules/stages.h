// What a generator hands to the scheduler: its Funcs, and the names of their loops.
#pragma once

#include <cstdint>
#include <vector>

#include <Halide.h>

namespace tilewright {

// Sizes are planned in 64 bits and validated to fit Halide's 32.
inline int i32(int64_t size) {
    return static_cast<int>(size);
}

// Positions and channels of the product are named by tile: (m, m_tile) and (lane, n_tile).
struct ContractionVars {
    Halide::Var lane{"lane"}, m{"m"}, m_tile{"m_tile"}, n_tile{"n_tile"};
    Halide::Var step{"step"}, phase{"phase"}, set{"set"}, patch{"patch"};
    Halide::Var c{"c"}, x{"x"}, y{"y"}, chunk{"chunk"}, slice{"slice"};
};

struct ContractionStages : ContractionVars {
    Halide::Func source;   // (c, n_tile, x, y, chunk, phase, set, patch): a patch's view, padded and in f32.
    Halide::Func weights;  // (lane, c, slice, n_tile, phase, set)
    Halide::Func partial;  // (lane, m, m_tile, n_tile, step, phase, set, patch): the products of one K step.
    Halide::Func sum;      // (lane, m, m_tile, n_tile, phase, set, patch)
    Halide::Func result;   // Its first update scatters `sum` into the tensor.

    struct {
        Halide::RVar channel, column, row;  // A row is a run of consecutive column taps.
    } taps;                                 // Of `partial`.
    Halide::RVar steps;                     // Of `sum`, where K takes more than one step.
    struct {
        Halide::RVar lane, m, m_tile, n_tile, phase, set, patch;
    } store;  // Of `result`.

    bool source_is_planar = false;  // Neighbours in memory are positions, not channels.
    bool result_is_planar = false;
};

struct PackingStages {
    Halide::Var lane{"lane"}, k{"k"}, tile{"tile"};
    Halide::Func packed;
};

struct GatherStages {
    // An update that writes some of a row's elements.
    struct Band {
        int update = 0;
        int64_t elements = 0;
        Halide::RDom domain;
    };

    Halide::Var x{"x"}, y{"y"}, plane{"plane"};
    Halide::Func folded;  // A copy of the interior, with its borders then overwritten.
    Halide::Func wide;    // In f32, the rows that do not have exactly one source row.
    Halide::Func result;

    std::vector<Band> column_bands;  // Of `folded`.
    std::vector<Band> row_bands;     // Of `folded`; at most one, which reads `wide`.
    std::vector<Band> wide_bands;    // Of `wide`.
};

}  // namespace tilewright
