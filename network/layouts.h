// Decides where each computed tensor should be written, so that its readers find it as they need it.
#pragma once

#include <map>

#include "network/program.h"
#include "network/view.h"

namespace tilewright::network {

// How a dense tensor lies.
struct Format {
    Shape order;
    DataType type = DataType::f32;

    bool operator==(const Format &) const = default;
};

// Where one of a graph's outputs must be written; or else how it had best lie, if that is known.
struct Destination {
    std::optional<View> place = {};
    std::optional<Format> wish = {};
};

// A new buffer of the workspace, and its size.
View allocate(const Sizes &shape, const Format &format, Program &program);
Size bytes_for(const Sizes &shape, DataType type);

class Layouts {
public:
    // It adds buffers to the program.
    Layouts(const Graph &graph, Program &program, const std::vector<Destination> &outputs);

    // The type in which convolutions hold what the model holds in `type`.
    DataType inner_type(DataType type) const;
    Format format_of_convolution(Id convolution) const;

    // The caller's own memory, for an output; or the tensor's part of a concatenation; or else a buffer in
    // the format of the convolution that reads it, and failing that in the `natural` one.
    View destination(Id id, const Format &natural);

    const std::map<Id, Format> &wishes() const { return wanted_; }
    View part_of(const View &whole, Id concatenation, size_t part) const;
    View allocate(const Sizes &shape, const Format &format) {
        return network::allocate(shape, format, program_);
    }

private:
    bool is_known_as_soon(Id later, Id earlier) const;
    void pass_destination_back(Id id);

    const Graph &graph_;

    Program &program_;
    std::map<Id, Format> wanted_;
    std::map<Id, std::pair<Id, size_t>> parts_;  // A concatenation, and a place among its inputs.
    std::map<Id, Sizes> starts_;                 // Of each part of a concatenation, along its axis.
    std::map<Id, View> destinations_;
};

}  // namespace tilewright::network
