// How a convolution, its input gradient or a transposed convolution is cut up.
//
// Each is a matrix product of M result positions by N result channels, summed over K, which is the taps times
// the source channels (see contraction.h). The plan cuts that product at four levels:
//
//   task   a patch of positions and a range of N; tasks run in parallel
//   panel  the operands that are staged (copied to scratch) together; it stays in L2
//   block  the sums that are finished together, one stretch of K after another
//   tile   the sums that are held in registers
//
// Each level is a whole number of the one below, except that a task may end in part of a panel. All sizes
// count elements.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "problem/ops/convolution.h"
#include "schedules/tiling/plan/arithmetic.h"
#include "schedules/tiling/plan/patch.h"

namespace tilewright {

enum class Algorithm {
    direct,     // Vector lanes hold the channels of one group.
    depthwise,  // Vector lanes hold groups, so N counts groups.
    winograd,   // A direct product between two transforms. Each of its positions is a small box of results.
};

// Which index advances in the inner loop.
enum class Order { m_first, n_first };

inline constexpr auto order_words = std::to_array<Spelling<Order>>({
    {"m_first", Order::m_first},
    {"n_first", Order::n_first},
});

// A convolution may take several passes over its result. Planners and files give only the first, and
// cpu/passes.h derives the others.
struct FirstPass {
    bool operator==(const FirstPass &) const = default;
};
// This pass recomputes the elements that also receive the gradient of their copies in the padding; see
// border.h.
struct BorderPass {
    Patch first_transform;
    bool skips_empty_taps = false;  // Each position first finds which of its taps meet the source at all.
    bool operator==(const BorderPass &) const = default;
};
// This pass recomputes by direct sums what Winograd's guard rejected; see guard_geometry.h.
struct FallbackPass {
    bool operator==(const FallbackPass &) const = default;
};
// This is the fallback where Winograd absorbed part of the pad gradient. It treats every element as a
// border's.
struct BorderFallbackPass {
    bool skips_empty_taps = false;
    bool operator==(const BorderFallbackPass &) const = default;
};
using Pass = std::variant<FirstPass, BorderPass, FallbackPass, BorderFallbackPass>;

// The sums that are held in registers: `m` rows, each of which multiplies one value by `n` others.
struct RegisterTile {
    int64_t m = 1;
    int64_t n = 1;
    int64_t lanes = 1;  // The elements in one vector.
    // This is 1, unless N is too narrow to fill a vector. Then it is `lanes`, and the lanes run along K.
    int64_t k_lanes = 1;

    // The inner loop unrolls this many channels, and may also unroll a row of taps, and then all rows.
    int64_t channels = 1;
    bool unroll_columns = false;
    bool unroll_rows = false;

    int64_t width() const { return n * k_lanes; }  // The number of sums in each row.
    int64_t vectors() const { return width() / lanes; }
    bool operator==(const RegisterTile &) const = default;
};

struct ConvolutionPlan {
    template <typename Kind>
    static constexpr bool serves = std::same_as<Kind, Convolution>;

    // These fields say which product is computed. With `tile`, they fix the layout of the packed weights.
    Algorithm algorithm = Algorithm::direct;
    Arithmetic arithmetic;
    bool has_phases_in_n = false;  // The stride phases along the width are part of N.
    bool merge_rows = false;       // Each plane is treated as one long row; see merged_rows.h.
    int64_t channel_run = 1;       // This many source channels are consecutive in K.
    Patch transform;  // The results of one Winograd tile. It is 1 along an axis that is not transformed.

    Pass pass;

    struct Task {
        Patch patch;  // M runs through the patch in row-major order.
        int64_t n = 1;
        int64_t sets = 1;  // A set is an independent product: a group, or for `depthwise` a channel of one.
        bool operator==(const Task &) const = default;
    } task;

    struct Panel {
        int64_t m = 1;
        int64_t n = 1;
        // How much of K each operand's panel holds. At zero, the operand is read in place.
        int64_t source_k = 0;
        int64_t weight_k = 0;
        Order order = Order::m_first;  // This orders the panels in a task, and the blocks in a panel.
        bool operator==(const Panel &) const = default;
    } panel;

    struct Block {
        int64_t m = 1;
        int64_t n = 1;
        int64_t k = 1;
        Order order = Order::m_first;  // This orders the tiles in a block.
        bool prefetch = false;         // While tiles along M multiply by some weights, they fetch the next.
        bool prefetch_result = false;  // Each line of the result is fetched before it is stored to.
        // While it multiplies, a task fetches the lines that it will store, and the next task's source.
        bool prefetch_tensors = false;
        bool operator==(const Block &) const = default;
    } block;

    RegisterTile tile;

    // These are the finer choices. Each allows a way of working, which is then used wherever it applies.
    // While a plan has none, it gets those of tactics.h.
    struct Tactics {
        bool skip_padded_rows = true;       // Tiles leave out the rows of taps that meet only zero padding.
        bool skip_padded_columns = true;    // They do the same for columns of taps.
        bool unroll_across_rows = true;     // `tile.channels` holds even for a tile that may cross rows.
        bool transpose_source = true;       // A planar source is transposed in registers, and not gathered.
        bool transpose_result = true;       // A planar result is transposed in registers, and not scattered.
        bool transform_two_vectors = true;  // Winograd's transforms take two vectors of channels at a time.
        bool operator==(const Tactics &) const = default;
    };
    std::optional<Tactics> tactics;

    bool is_first_pass() const { return std::holds_alternative<FirstPass>(pass); }
    bool is_border_pass() const {
        return std::holds_alternative<BorderPass>(pass) || std::holds_alternative<BorderFallbackPass>(pass);
    }
    bool is_fallback() const {
        return std::holds_alternative<FallbackPass>(pass) || std::holds_alternative<BorderFallbackPass>(pass);
    }
    bool operator==(const ConvolutionPlan &) const = default;
};

}  // namespace tilewright
