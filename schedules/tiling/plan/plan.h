// What every planner returns: how one problem is cut up.
//
// A convolution is a matrix product with M result positions, N result channels and K taps times source
// channels (see contraction.h), cut at four levels:
//
//   task   a patch of positions and a range of N; tasks run in parallel
//   panel  the operands staged together; stays in L2
//   block  the sums that are finished together, K step by K step
//   tile   the sums held in registers
//
// Each level is a whole number of the one below, except that a task may end in part of a panel. A pad is a
// gather over planes, rows and columns (see pad_geometry.h): it uses `pad_block`, `blocks_per_task`,
// `tile.lanes` and `block.prefetch_result` alone.
//
// A weight gradient keeps these names for the sides, but sums along M (see gradient_geometry.h).
//
// All sizes count elements.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "problem/size.h"
#include "problem/vocabulary.h"

namespace tilewright {

enum class Algorithm {
    direct,     // Vector lanes hold the channels of one group.
    depthwise,  // Vector lanes hold groups, so N counts groups.
    winograd,   // Direct, between two transforms: a position of the product is a tile of results.
    dot,        // Direct, on pairs of bf16 channels; see k_packing.h.
    pad,
};

// Which index advances in the inner loop.
enum class Order { m_first, n_first };

inline constexpr auto algorithm_words = std::to_array<Spelling<Algorithm>>({
    {"direct", Algorithm::direct},
    {"depthwise", Algorithm::depthwise},
    {"winograd", Algorithm::winograd},
    {"dot", Algorithm::dot},
    {"gather", Algorithm::pad},
});

inline constexpr auto order_words = std::to_array<Spelling<Order>>({
    {"m_first", Order::m_first},
    {"n_first", Order::n_first},
});

// A plane is one depth slice of one image.
template <typename Number>
struct BasicPatch {
    Number planes = 1;
    Number rows = 1;
    Number columns = 1;

    Number positions() const { return planes * rows * columns; }
    bool operator==(const BasicPatch &) const = default;

    template <typename Other>
    operator BasicPatch<Other>() const {
        return {planes, rows, columns};
    }
};
using Patch = BasicPatch<int64_t>;
using SizedPatch = BasicPatch<Size>;

struct Plan {
    std::string schedule;  // The planner that made it.

    // The algorithm: these fields and `tile` fix the packed weights' layout.
    Algorithm algorithm = Algorithm::direct;
    bool has_phases_in_n = false;  // The stride phases along the width are part of N.
    bool merge_rows = false;       // See merged_rows.h.
    int64_t channel_run = 1;       // Source channels that are consecutive in K.
    Patch transform;  // The results of one Winograd tile; 1 along an axis that is not transformed.

    // Of the second pass of border.h, which no planner returns: the first pass's transform.
    std::optional<Patch> border_after;

    struct Task {
        Patch patch;  // M runs through it in row-major order.
        int64_t n = 1;
        int64_t sets = 1;   // Independent products: groups, or for `depthwise` the channels of a group.
        int64_t parts = 1;  // Of a weight gradient: the ranges of patches that are summed apart.
        bool operator==(const Task &) const = default;
    } task;

    struct Panel {
        int64_t m = 1;
        int64_t n = 1;
        int64_t source_k = 0;  // Zero: the operand is not staged, but read where it lies.
        int64_t weight_k = 0;
        Order order = Order::m_first;  // Of panels in a task, and blocks in a panel.
        bool operator==(const Panel &) const = default;
    } panel;

    struct Block {
        int64_t m = 1;
        int64_t n = 1;
        int64_t k = 1;
        Order order = Order::m_first;  // Of tiles in a block.
        bool prefetch = false;         // While tiles along M multiply by some weights, they fetch the next.
        bool prefetch_result = false;
        bool operator==(const Block &) const = default;
    } block;

    struct Tile {
        int64_t m = 1;
        int64_t n = 1;
        int64_t lanes = 1;    // Of one vector.
        int64_t k_lanes = 1;  // 1; or, where N is too narrow to fill them, `lanes`, which then run along K.
        int64_t channels =
            1;  // Unrolled steps through the channels and, next, taps of a row and rows of taps.
        bool unroll_columns = false;
        bool unroll_rows = false;

        int64_t width() const { return n * k_lanes; }  // The sums at each position.
        int64_t vectors() const { return width() / lanes; }
        bool operator==(const Tile &) const = default;
    } tile;

    // The part of a pad's result that is finished at once, borders and all, while it is in L1.
    Patch pad_block;
    int64_t blocks_per_task = 1;

    // If named, one of Halide's autoschedulers chooses every loop, and the rest fixes only the packed layout.
    struct Autoscheduler {
        std::string name;
        int64_t cores = 1;
        bool operator==(const Autoscheduler &) const = default;
    } autoscheduler;

    bool is_border_pass() const { return border_after.has_value(); }
    bool is_autoscheduled() const { return !autoscheduler.name.empty(); }
    bool operator==(const Plan &) const = default;
};

// From a plan file or a tuning record.
struct StoredPlan {
    Problem problem;
    Plan plan;
};

}  // namespace tilewright
