#include "cli/model_request.h"

#include "cli/console.h"
#include "network/passes.h"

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
    request.plannings();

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
    int64_t bytes = 0;
    for (const network::Array &constant : program.constants) {
        bytes += std::ssize(constant.bytes());
    }
    request.cold_weights |= bytes > request.planning().cpu.l2_bytes;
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
    for (size_t i = 0; i < program.steps.size(); ++i) {
        const network::Step &step = program.steps[i];
        if (std::ranges::count(entries, step.problem, &ListEntry::problem) == 0) {
            entries.push_back({fmt::format("step_{}", i + 1), step.problem, step.name});
        }
    }
    return entries;
}

void require_runnable(const Request &request) {
    if (!request.emulator.empty() ||
        (request.planning().target.isa == Isa::aarch64) != (host_isa() == Isa::aarch64)) {
        refuse(
            "--model: a network runs only in this process, so neither under --emulator nor for another "
            "architecture; build it, and call it from a program");
    }
}

Shape typical_sizes(const network::Program &program) {
    Shape sizes;
    for (int64_t i = 0; i < program.unknowns.count(); ++i) {
        sizes.push_back(program.unknowns.typical(network::Unknowns::size(i)));
    }
    return sizes;
}

}  // namespace tilewright
