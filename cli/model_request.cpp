#include "cli/model_request.h"

#include "cli/console.h"
#include "network/passes.h"
#include "problem/text.h"

namespace tilewright {

network::Program lower_model(const Request &request, const GraphObserver &observe) {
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
    network::Graph graph = read_model(request.model);
    graph.precision = precision;
    show_status("");
    const auto show = [&](std::string_view pass) { observe ? observe(pass, graph) : void(); };
    show("read");
    return refusing_at(printable(request.model.file), [&] {
        for (const auto &[name, run] : network::passes) {
            run(graph);
            show(name);
        }
        return network::lower(graph);
    });
}

Request request_for(Request request, const network::Program &program) {
    request.cold_weights |= program.weight_bytes() > request.planning().cpu.l2_bytes;
    return request;
}

PlannedNetwork plan_model(const Request &request, network::Program program, const std::string &name) {
    const std::vector<Planning> chosen = request_for(request, program).plannings();
    std::vector<Planning> usual = chosen;
    for (Planning &planning : usual) {
        planning.options = {};
    }
    const auto plan = [&](const std::string &kernel, const Problem &problem) {
        show_status("planning " + kernel);
        try {
            return plan_kernel(kernel, problem, chosen);
        } catch (const Refusal &) {
            return plan_kernel(kernel, problem, usual);
        }
    };
    PlannedNetwork network = plan_network(name, std::move(program), plan);
    show_status("");
    return network;
}

std::vector<ListEntry> entries_of(const network::Program &program) {
    std::vector<ListEntry> entries;
    std::set<std::string> listed;
    for (size_t i = 0; i < program.steps.size(); ++i) {
        const network::Step &step = program.steps[i];
        if (listed.insert(to_text(step.problem)).second) {
            entries.push_back({fmt::format("step_{}", i + 1), step.problem, step.name});
        }
    }
    return entries;
}

void require_runnable(const Request &request) {
    if (!request.emulator.empty() || !is_native(request.planning().target.isa)) {
        refuse(
            "--model: a network runs only in this process, so neither under --emulator nor for another "
            "architecture; build it, and call it from a program");
    }
}

}  // namespace tilewright
