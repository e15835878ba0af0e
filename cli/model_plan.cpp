#include <utility>

#include <fmt/ranges.h>

#include "cli/model_request.h"
#include "cli/verbs.h"
#include "network/printer.h"
#include "network/route.h"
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
          tensor_bytes(network::tensor_bytes_of(program)),
          weight_bytes(program.weight_bytes()) {}
};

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

// A table of steps. Those that run in bands have no memory of their own.
class StepTable {
public:
    explicit StepTable(const PlannedNetwork &network) : network_(network) {
        for (size_t i = 0; i < network.program.call_count(); ++i) {
            width_ = std::max(width_, network.program.call(i).name.size());
        }
    }

    std::string heading() const { return row("step", "tensor", "algorithm", "live", "problem"); }

    std::string step(size_t number, const std::string &live = "") const {
        const network::Call &call = network_.program.call(number);
        return row(std::to_string(number + 1), call.name, network_.kernel_of(number).plan().algorithm_name(),
                   live, to_text(call.problem));
    }

    // They are numbered as in `band_calls`.
    std::string band_steps(size_t first, size_t end) const {
        std::string text;
        for (size_t i = first; i < end; ++i) {
            text += step(network_.program.calls.size() + i);
        }
        return text;
    }

private:
    std::string row(std::string_view number, std::string_view name, std::string_view algorithm,
                    std::string_view live, std::string_view problem) const {
        return fmt::format("{:>4}  {:<{}}  {:<10}  {:>10}  {}\n", number, name, width_, algorithm, live,
                           problem);
    }

    const PlannedNetwork &network_;
    size_t width_ = std::string_view("tensor").size();
};

std::string spans_text(const network::Program &program, const StepTable &table) {
    std::string text;
    size_t next = program.banded->first_call;
    const auto add_whole = [&](size_t end) {
        text += next < end ? "whole:\n" + table.band_steps(next, end) : "";
    };
    int number = 0;
    for (const network::SpanSummary &span : network::spans_of(program)) {
        add_whole(span.first_call);
        text += fmt::format("span {}: {} in bands of {}, with {} live\n{}", ++number,
                            counted(span.rows, "row"), span.band_rows, bytes_text(span.bytes),
                            table.band_steps(span.first_call, span.end_call));
        next = span.end_call;
    }
    add_whole(program.banded->end_call);
    return text;
}

std::string stream_text(const network::Program &program) {
    const network::Stream &stream = program.streamed->stream;
    std::string text;
    for (size_t i = 0; i < stream.outputs.size(); ++i) {
        const network::StreamOutput &output = stream.outputs[i];
        text +=
            fmt::format("as a stream, {} gets {} along axis {} for each {} of input, with a delay of {}\n",
                        program.outputs[i].name, output.rows, output.axis, output.period, output.delay);
    }
    return text;
}

std::string plan_text(const PlannedNetwork &network) {
    const network::Program &program = network.program;
    const Memory memory(program);
    const StepTable table(network);
    const bool is_banded = network::is_banded(program);
    std::string text = arguments_text(program) + '\n' + table.heading();
    for (size_t i = 0; i < program.calls.size() && !is_banded; ++i) {
        text += table.step(i, bytes_text(memory.live_bytes[i]));
    }
    const size_t steps =
        is_banded ? program.banded->end_call - program.banded->first_call : program.calls.size();
    text +=
        fmt::format("{}\n{} in {}, and {} of weights\nthe workspace's tensors take {}{}",
                    is_banded ? spans_text(program, table) : "", counted(static_cast<int64_t>(steps), "step"),
                    counted(std::ssize(network.kernels), "kernel"), bytes_text(memory.weight_bytes),
                    bytes_text(memory.tensor_bytes), network.is_dynamic() ? " at the typical sizes" : "");
    text += is_banded ? fmt::format(", in bands for a limit of {}\n", bytes_text(program.cutting.limit()))
                      : fmt::format(", and at most {} are live at once\n", bytes_text(memory.peak_bytes));
    if (program.banded && !is_banded) {
        text += fmt::format("at sizes where they would take more than {}, it runs in bands, in {}\n",
                            bytes_text(program.cutting.limit()),
                            counted(std::ssize(program.banded->spans), "span"));
    }
    text += program.streamed ? stream_text(program) : "";
    return fmt::format("{}{}{}", text, fmt::join(program.notes, "\n"), program.notes.empty() ? "" : "\n");
}

Json step_json(const PlannedNetwork &network, size_t number) {
    const network::Call &call = network.program.call(number);
    return {{"tensor", call.name},
            {"problem", to_text(call.problem)},
            {"algorithm", network.kernel_of(number).plan().algorithm_name()}};
}

Json spans_json(const network::Program &program) {
    Json list = Json::array();
    for (const network::SpanSummary &span : network::spans_of(program)) {
        list.push_back({{"first_step", span.first_call + 1},
                        {"last_step", span.end_call},
                        {"first_tensor", program.band_calls[span.first_call].name},
                        {"last_tensor", program.band_calls[span.end_call - 1].name},
                        {"rows", span.rows},
                        {"band_rows", span.band_rows},
                        {"bytes", span.bytes}});
    }
    return list;
}

Json stream_json(const network::Stream &stream, const std::vector<std::string> &fields) {
    Json all;
    for (const int64_t field : stream.time_fields) {
        all["time_fields"].push_back(fields[field]);
    }
    for (const std::optional<int64_t> &axis : stream.input_axes) {
        all["input_axes"].push_back(axis ? Json(*axis) : Json());
    }
    for (const network::StreamOutput &output : stream.outputs) {
        all["output_axes"].push_back(output.axis);
        all["delays"].push_back(output.delay);
        all["rates"].push_back(Shape{output.rows, output.period});
    }
    return all;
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
        calls.push_back(step_json(network, i));
        calls.back()["live_bytes"] = memory.live_bytes[i];
    }
    Json band_calls = Json::array();
    for (size_t i = program.calls.size(); i < program.call_count(); ++i) {
        band_calls.push_back(step_json(network, i));
    }
    const int64_t limit = program.cutting.limit();
    Json all = {{"version", network_plan_version},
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
                {"peak_live_bytes", memory.peak_bytes},
                {"memory", limit == network::Cutting::no_limit ? Json() : Json(limit)},
                {"spans", spans_json(program)},
                {"band_steps", band_calls}};
    if (program.streamed) {
        all["stream"] = stream_json(program.streamed->stream, fields);
    }
    return json_text(all) + '\n';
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
