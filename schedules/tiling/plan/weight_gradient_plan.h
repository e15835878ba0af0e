// How a weight gradient is cut up.
//
// It has the sides of its forward convolution: M positions, N result channels, and K taps times source
// channels. But its result is K by N, and it sums along M, which it cuts at three levels:
//
//   task  a range of K, a range of N, and one part of the patches; tasks run in parallel
//   panel one patch of that part, of both operands
//   tile  the sums that are held in registers
//
// The parts are added up in order, so the bits of the result depend on the plan and not on the threads.
#pragma once

#include "schedules/tiling/plan/convolution_plan.h"

namespace tilewright {

struct WeightGradientPlan {
    template <typename Kind>
    static constexpr bool serves = std::same_as<Kind, Convolution>;

    // These mean what they do in a ConvolutionPlan.
    Algorithm algorithm = Algorithm::direct;
    bool merge_rows = false;
    int64_t channel_run = 1;
    Patch transform;

    struct Task {
        int64_t k = 1;
        int64_t n = 1;
        int64_t parts = 1;  // The patches are split into this many ranges, which are summed apart.
        bool operator==(const Task &) const = default;
    } task;

    struct Panel {
        Patch patch;
        bool is_staged = false;        // Both operands are copied to scratch, instead of being read in place.
        Order order = Order::m_first;  // With `m_first`, tiles advance along K before they do along N.
        bool prefetch = false;         // The tiles fetch the next patch of both operands.
        bool operator==(const Panel &) const = default;
    } panel;

    struct Tile {
        int64_t k = 1;
        int64_t n = 1;
        int64_t lanes = 1;  // The elements in one vector, which runs along N.

        RegisterTile in_registers() const { return {.m = k, .n = n, .lanes = lanes}; }
        int64_t vectors() const { return n / lanes; }
        bool operator==(const Tile &) const = default;
    } tile;

    // These are the finer choices, as in a ConvolutionPlan.
    struct Tactics {
        bool transpose_source = true;
        bool transform_two_vectors = true;
        // A tile's rows of K all belong to one tap. That makes addresses cheap, but the last tile of each run
        // of channels overlaps the one before it.
        bool keep_tiles_in_runs = true;
        bool operator==(const Tactics &) const = default;
    };
    std::optional<Tactics> tactics = std::nullopt;

    bool operator==(const WeightGradientPlan &) const = default;
};

// A weight gradient's source is staged just as its forward convolution's would be. This is that convolution's
// plan: one panel and one block to a patch, and tiles of one position.
ConvolutionPlan staging_plan(const WeightGradientPlan &plan);

}  // namespace tilewright
