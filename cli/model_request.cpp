#include "cli/model_request.h"

#include "cli/console.h"
#include "network/route.h"

namespace tilewright {

network::Program lower_model(const Request &request, const network::GraphObserver &observe) {
    network::Precision precision;
    if (!request.dtype.empty()) {
        precision.dtype = value_for(request.dtype, dtype_words, "--dtype");
        if (!is_floating(*precision.dtype)) {
            refuse("--dtype {}: must be f32, f16 or bf16", excerpt(request.dtype));
        }
    }
    precision.math = request.math.empty() ? Math::fast : value_for(request.math, math_words, "--math");
    request.plannings();  // This refuses bad flags before the slow import.

    show_status("reading " + printable(request.model.file));
    return lower_model(request.model, precision, [&](std::string_view pass, const network::Graph &graph) {
        show_status("");
        if (observe) {
            observe(pass, graph);
        }
    });
}

Request request_for(Request request, const network::Program &program) {
    request.cold_weights |= has_cold_weights(program, request.planning().cpu);
    return request;
}

PlannedNetwork plan_model(const Request &request, network::Program program, const std::string &name) {
    const std::vector<Planning> plannings = request_for(request, program).plannings();
    PlannedNetwork network = plan_network(name, std::move(program), plannings, [](const std::string &kernel) {
        show_status("planning " + kernel);
    });
    show_status("");
    return network;
}

}  // namespace tilewright
