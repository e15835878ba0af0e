// A model's file to a graph: a network file directly, and an ONNX file through the importer.
#pragma once

#include <string>
#include <vector>

#include "network/graph.h"

namespace tilewright {

// The lists are those of --input, --from and --to.
struct ModelRequest {
    std::string file;
    std::vector<std::string> shapes, starts, ends;
};

network::Graph read_model(const ModelRequest &request);

}  // namespace tilewright
