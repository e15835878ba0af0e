// What the passes need to know of a node that quantises or dequantises.
#pragma once

#include <optional>

#include "network/graph.h"

namespace tilewright::network {

struct Quantiser {
    Quantiser(const Graph &graph, const Node &node);

    Id source, scale, zero_point;
    DataType byte_type;
    bool is_per_tensor;

    // It is there if the scale is one constant, so far from zero and infinity that bytes keep their order,
    // and survive being dequantised and quantised again.
    std::optional<double> sound_scale;
    std::optional<double> fixed_zero_point;

    // Whether both are sure to give each byte the same meaning.
    bool matches(const Quantiser &other) const;
};

// Empty unless the tensor is the result of a `dequantise`.
std::optional<Quantiser> dequantiser_of(const Graph &graph, Id id);

// The steps that dequantise `x`, which need not hold whole numbers: it may be an average of bytes.
Node dequantising_chain(const Graph &graph, const Quantiser &quantiser, Id x, const std::string &name);

}  // namespace tilewright::network
