// Decides which nodes are cut into bands, along which axis, and in which span.
#pragma once

#include "network/cuts.h"

namespace tilewright::network {

// The phases run in turn. The nodes of an even one run whole, and those of an odd one are a span.
struct Division {
    std::vector<std::optional<Cut>> cuts;  // Of each node.
    std::vector<int> phases;

    // Only a stream has these: the fields that are its length, and the axis of each input that has one of
    // them.
    Shape time_fields = {};
    std::vector<std::optional<int64_t>> input_axes = {};

    bool is_stream() const { return !time_fields.empty(); }
    bool depends_on_time(Size size) const;
    Size at_length(Size size, Size length) const;
};

// Which axis a layer is cut along, if it has a choice. A kernel for a band has a run-time extent, so only
// along a run-time axis does one kernel serve both bands and the whole.
enum class CutAxis { outermost_run_time, outermost_spatial, batch };

Division divide_into_spans(const Graph &graph, CutAxis choice);

// Refuses a network that cannot stream, and names the layer at fault.
Division divide_along_time(const Graph &graph);

[[noreturn]] void refuse_stream(const Node &node, std::string_view reason);

}  // namespace tilewright::network
