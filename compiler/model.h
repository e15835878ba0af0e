// A model's file to a program. A network file is read directly, and an ONNX file through the importer.
#pragma once

#include <string>
#include <vector>

#include "network/passes.h"

namespace tilewright {

// The lists are those of --input, --from and --to.
struct ModelRequest {
    std::string file;
    std::vector<std::string> shapes, starts, ends;
};

network::Program lower_model(const ModelRequest &request, const network::Precision &precision,
                             const network::GraphObserver &observe);

}  // namespace tilewright
