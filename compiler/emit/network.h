// A whole network's C: its header, and the functions that call its kernels in turn.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/emit/kernel.h"
#include "network/program.h"
#include "network/safetensors.h"
#include "support/json_reading.h"

namespace tilewright {

struct PlannedNetwork {
    std::string name;
    network::Program program;
    std::vector<Kernel> kernels;  // Calls that have one problem share a kernel.
    std::vector<size_t> kernel_of_call;

    const Kernel &kernel_of(size_t call) const { return kernels[kernel_of_call[call]]; }
    bool is_dynamic() const { return program.unknowns.count() > 0; }
    // Whether an input has an extent that follows from the shape struct, but is not one of its fields.
    bool has_derived_input() const;
};

// Parameters and fields are named for their places, so that no name from a model becomes C.
struct NetworkPrototypes {
    std::vector<std::string> inputs, outputs;
    std::vector<std::string> fields;  // Of the shape struct: one for each unknown.
    std::string check_shape, input_shape, output_shape, packed_size, pack, workspace_size, compute;
    std::string metadata, metadata_entry;

    explicit NetworkPrototypes(const PlannedNetwork &network);
};

// An extent is a number; or the field of the shape struct that gives it; or null, for a formula of those and
// for one that comes from the data.
Json extents_json(const Sizes &shape, const std::vector<std::string> &fields);

std::string network_header(const PlannedNetwork &network);

// `pipelines` lists, for each kernel, the symbols of those that can run during a call. Each has a function
// SYMBOL_scratch.
std::string network_source(const PlannedNetwork &network, const network::WeightsFile &weights,
                           std::span<const std::vector<std::string>> pipelines);

}  // namespace tilewright
