// What each op needs in order to make only some rows of its result. runtime/rows.h has the words for that.
#pragma once

#include "network/graph.h"
#include "runtime/lines.h"

namespace tilewright::network {

struct Cut {
    int64_t axis = 0;  // Of the result.

    // There is an entry for each of the node's `reads`. One that is empty is read whole.
    struct Read {
        tw_role role = TW_IN_STEP;
        int64_t axis = 0;
    };
    std::vector<std::optional<Read>> reads = {};

    struct Move {
        tw_move_kind kind = TW_FILLED;
        Size rows = 0;
        Size start = 0;
        int64_t step = 1, repeats = 1;
        float fill = 0;
        Size scale = 1, divisor = 1;
        std::optional<RoundedCoordinate> rounded = {};
    } move = {};

    struct Window {
        tw_window_kind kind = TW_SLIDING;
        int64_t span = 1, stride = 1;
        Size begin = 0, end = 0;
    } window = {};

    // The padding that a convolution's kernel has when it runs whole. A move may supply that of a band.
    BasicPadding<Size> kernel_padding = {};
    int tile_rows = 1;

    // Its kernel refuses some values, so it must not see the spoiled rows that a stage drops.
    bool checks_rows = false;

    bool has(tw_role role) const;

    // The axis of one of the reads whose rows follow those of the result, if it has one.
    std::optional<int64_t> axis_of(size_t read) const;

    bool starts_stage() const { return has(TW_SOURCE) || has(TW_STATE) || checks_rows; }
    bool resizes() const { return move.kind >= TW_NEAREST; }

    // The rows that its kernel is given when it runs whole, and about as many as give it a band of this many.
    Size whole_source_rows() const;
    int64_t source_rows_for(int64_t band_rows, const Unknowns &unknowns) const;
};

// Empty unless we are sure that the node can be cut along this axis.
std::optional<Cut> cut_of(const Graph &graph, Id id, int64_t axis);

// The extent that the source of a stage's first node has, in a band.
Size source_extent(const Node &node, const Cut &cut, const Unknowns &band);

// The node as it works on a band, once the move has been made. `rows` is the extent of its source if it has
// one, and otherwise its own.
Node in_band(Node node, const Cut &cut, Size rows, const Unknowns &band);

}  // namespace tilewright::network
