// A model's file to a program. A network file is read directly, and an ONNX file through the importer.
#pragma once

#include <string>
#include <vector>

#include "network/passes.h"
#include "support/refusal.h"

namespace tilewright {

// The lists are those of --input, --constant, --from and --to.
struct ModelRequest {
    std::string file;
    std::vector<std::string> shapes, constants, starts, ends;
    network::Cutting cutting = {};
};

// The importer's account of all that it cannot take. Unlike other refusals it has several lines, and the user
// needs the whole of each.
class ImportReport : public Refusal {
public:
    using Refusal::Refusal;
};

network::Program lower_model(const ModelRequest &request, const network::Precision &precision,
                             const network::GraphObserver &observe);

}  // namespace tilewright
