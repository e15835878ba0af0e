#include <utility>

#include <fmt/ranges.h>

#include "cli/model_request.h"
#include "cli/verbs.h"
#include "network/printer.h"
#include "problem/text.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

constexpr int network_plan_version = 1;

struct Memory {
    std::vector<int64_t> live_bytes;  // At each call.
    int64_t peak_bytes = 0, tensor_bytes = 0, weight_bytes = 0;

    explicit Memory(const network::Program &program)
        : live_bytes(network::live_bytes(program.lifetimes(), program.calls.size())),
          peak_bytes(network::peak_live_bytes(program.lifetimes())),
          tensor_bytes(program.unknowns.typical(program.workspace_bytes)),
          weight_bytes(program.weight_bytes()) {}
};

std::string algorithm_of(const PlannedNetwork &network, size_t call) {
    return std::string(network.kernels[network.kernel_of_call[call]].plan().algorithm_name());
}

// An extent is a number; or the field of the shape struct that gives it; or null, for a formula of those and
// for one that comes from the data.
Json extents_json(const Sizes &shape, const std::vector<std::string> &fields) {
    Json extents = Json::array();
    for (const Size extent : shape) {
        const Formula *formula = extent.formula();
        const bool is_field =
            formula != nullptr && formula->op == Size::Op::given && formula->operands[0] < std::ssize(fields);
        extents.push_back(formula == nullptr ? Json(int64_t{extent})
                          : is_field         ? Json(fields[formula->operands[0]])
                                             : Json());
    }
    return extents;
}

Json arguments_json(const std::vector<network::Argument> &arguments, const std::vector<std::string> &fields) {
    Json list = Json::array();
    for (const auto &[name, shape, type] : arguments) {
        list.push_back(
            {{"name", name}, {"shape", extents_json(shape, fields)}, {"dtype", word_for(type, dtype_words)}});
    }
    return list;
}

Json outputs_json(const network::Program &program, const std::vector<std::string> &fields) {
    Json list = arguments_json(program.outputs, fields);
    for (size_t i = 0; i < list.size(); ++i) {
        if (program.unknowns.stage(program.found_shapes[i]) > 0) {
            list[i]["most"] = std::exchange(list[i]["shape"], extents_json(program.found_shapes[i], fields));
        }
    }
    return list;
}

std::string arguments_text(const network::Program &program) {
    const network::Unknowns &unknowns = program.unknowns;
    std::string text;
    for (const auto &[name, shape, type] : program.inputs) {
        text +=
            fmt::format("input  {}: {} {}\n", name, unknowns.shape_text(shape), word_for(type, dtype_words));
    }
    for (size_t i = 0; i < program.outputs.size(); ++i) {
        const auto &[name, most, type] = program.outputs[i];
        const Sizes &shape = program.found_shapes[i];
        text +=
            fmt::format("output {}: {} {}{}\n", name, unknowns.shape_text(shape), word_for(type, dtype_words),
                        unknowns.stage(shape) > 0 ? ", and at most " + unknowns.shape_text(most) : "");
    }
    return text;
}

std::string plan_text(const PlannedNetwork &network) {
    const network::Program &program = network.program;
    const Memory memory(program);
    std::string text = arguments_text(program);
    size_t width = std::string_view("tensor").size();
    for (const network::Call &call : program.calls) {
        width = std::max(width, call.name.size());
    }
    const auto add_row = [&](auto number, auto name, auto algorithm, auto live, auto problem) {
        text +=
            fmt::format("\n{:>4}  {:<{}}  {:<10}  {:>10}  {}", number, name, width, algorithm, live, problem);
    };
    add_row("step", "tensor", "algorithm", "live", "problem");
    for (size_t i = 0; i < program.calls.size(); ++i) {
        add_row(i + 1, program.calls[i].name, algorithm_of(network, i), bytes_text(memory.live_bytes[i]),
                to_text(program.calls[i].problem));
    }
    return text + fmt::format(
                      "\n\n{} in {}, and {} of weights\n"
                      "the workspace's tensors take {}{}, and at most {} are live at once\n{}{}",
                      counted(std::ssize(program.calls), "step"),
                      counted(std::ssize(network.kernels), "kernel"), bytes_text(memory.weight_bytes),
                      bytes_text(memory.tensor_bytes), network.is_dynamic() ? " at the typical sizes" : "",
                      bytes_text(memory.peak_bytes), fmt::join(program.notes, "\n"),
                      program.notes.empty() ? "" : "\n");
}

}  // namespace

std::string plan_json_text(const PlannedNetwork &network) {
    const network::Program &program = network.program;
    const std::vector<std::string> fields = NetworkPrototypes(network).fields;
    const Memory memory(program);
    std::vector<std::string> capacities;
    for (int64_t i = 0; i < std::ssize(fields); ++i) {
        capacities.insert(capacities.end(), program.unknowns.is_capacity(i) ? 1 : 0, fields[i]);
    }
    Json calls = Json::array();
    for (size_t i = 0; i < program.calls.size(); ++i) {
        calls.push_back({{"tensor", program.calls[i].name},
                         {"problem", to_text(program.calls[i].problem)},
                         {"algorithm", algorithm_of(network, i)},
                         {"live_bytes", memory.live_bytes[i]}});
    }
    return json_text({{"version", network_plan_version},
                      {"shape_fields", fields},
                      {"typical_sizes", program.unknowns.typical_values()},
                      {"inputs", arguments_json(program.inputs, fields)},
                      {"outputs", outputs_json(program, fields)},
                      {"capacity_fields", capacities},
                      {"finds_sizes", program.finds_sizes()},
                      {"takes_seed", program.takes_seed()},
                      {"steps", calls},
                      {"notes", program.notes},
                      {"weight_bytes", memory.weight_bytes},
                      {"tensor_bytes", memory.tensor_bytes},
                      {"peak_live_bytes", memory.peak_bytes}}) +
           '\n';
}

ExitStatus run_model_plan(const Request &request, const PlanFlags &flags) {
    const auto show = [&](std::string_view pass, const network::Graph &graph) {
        if (flags.shows_passes) {
            fmt::print("# {}\n{}\n", pass, to_text(graph));
        }
    };
    const PlannedNetwork network = plan_model(request, lower_model(request, show), "network");
    fmt::print("{}", flags.json ? plan_json_text(network) : plan_text(network));
    return exit_success;
}

}  // namespace tilewright
