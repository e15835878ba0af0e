// Lowers a graph that has been divided into spans.
#pragma once

#include "network/division.h"
#include "network/lowering.h"
#include "network/route.h"

namespace tilewright::network {

// How many rows a stage's kernels are planned for.
struct PlannedRows {
    // Where the whole network has a kernel for any number of rows, bands are planned as that is, and share
    // it.
    bool are_as_whole = false;
    Shape of_stages = {};  // Otherwise these are the stages' bands. Those that it lacks get the next.
    int64_t otherwise = 1;
};

// Adds the route's calls to the program's `band_calls`. A stream still lacks what `bound_stream` finds.
Route lower_route(const Graph &graph, const Division &division, const PlannedRows &rows, Draft &draft);

// Finds what a stream's lines must hold, and how far its outputs lag, for every length of its pieces.
void bound_stream(Route &route, const Division &division, const Unknowns &unknowns);

}  // namespace tilewright::network
