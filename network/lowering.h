// Turns a graph, or a part of one, into calls.
#pragma once

#include "network/layouts.h"

namespace tilewright::network {

// A program that calls are being added to. They go to its `calls`.
struct Draft {
    // It starts with a buffer for each input and output.
    explicit Draft(const Graph &graph);

    Program program;
    std::vector<View> inputs, outputs;

    // A constant is stored once for each type and order in which it is read, however many parts read it.
    std::map<std::tuple<const char *, Shape, DataType, DataType, Shape>, View> constants;
};

// The graph's inputs lie in these views. It returns where its outputs do.
std::vector<View> lower_part(const Graph &graph, const std::vector<View> &inputs,
                             const std::vector<Destination> &outputs, Draft &draft);

// Adds a call, unless the two views are the same.
View copy_view(const View &from, const View &to, const std::string &name, const Unknowns &unknowns,
               Program &program);

}  // namespace tilewright::network
