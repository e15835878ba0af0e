#include "compiler/network_library.h"

#include <fmt/ranges.h>

#include "compiler/emit/names.h"
#include "compiler/emit/network_route.h"
#include "compiler/emit/scratch_bound.h"
#include "problem/text.h"
#include "support/digest.h"

namespace tilewright {
namespace {

// It tells apart all networks whose calls or wiring differ, whatever they are planned for.
std::string identity_of(const network::Program &program) {
    const network::Unknowns &unknowns = program.unknowns;
    Shape fields = unknowns.with_found(unknowns.typical_values());
    fields.resize(fields.size() + network::Unknowns::band_fields, 1);
    std::string text;
    for (size_t number = 0; number < program.call_count(); ++number) {
        const network::Call &call = program.call(number);
        text += to_text(with_math(call.problem, Math::fast));
        for (const std::vector<network::Address> *addresses : {&call.weights, &call.tensors}) {
            for (const auto &[buffer, offset] : *addresses) {
                text += fmt::format(" {}+{}", buffer, network::value_at(offset, fields));
            }
        }
    }
    return digest_of(text);
}

std::string source_of(const PlannedNetwork &network, const network::WeightsFile &weights,
                      std::span<const GeneratedKernel> generated) {
    std::vector<bool> packs_in_call(generated.size());
    for (size_t i = 0; i < network.program.call_count(); ++i) {
        if (network.program.call(i).packs_in_call()) {
            packs_in_call[network.kernel_of_call[i]] = true;
        }
    }
    std::string bounds;
    std::vector<std::vector<std::string>> pipelines(generated.size());
    for (size_t i = 0; i < generated.size(); ++i) {
        const Kernel &kernel = network.kernels[i];
        for (const Variant &variant : kernel.variants) {
            for (const Variant::Pipeline &pipeline : variant.pipelines(kernel.problem)) {
                if (pipeline.when == KernelPipeline::packing && !packs_in_call[i]) {
                    continue;
                }
                const auto bound = generated[i].files.find(pipeline.symbol + scratch_suffix);
                if (bound == generated[i].files.end()) {
                    throw std::runtime_error("could not bound the scratch of " + to_text(kernel.problem));
                }
                if (std::ranges::count(pipelines[i], pipeline.symbol) == 0) {
                    bounds += bound->second;
                    bounds += network.program.finds_sizes() || !network.program.band_calls.empty()
                                  ? generated[i].files.at(pipeline.symbol + most_scratch_suffix)
                                  : "";
                    pipelines[i].push_back(pipeline.symbol);
                }
            }
        }
    }
    return bounds + network_source(network, weights, pipelines);
}

// The rows of a kernel's Winograd tile along an axis of its result, or 1 if it has none.
int64_t winograd_rows(const Kernel &kernel, const Convolution &problem, int64_t axis) {
    int64_t rows = 1;
    for (const Variant &variant : kernel.variants) {
        if (const auto *plan = std::get_if<ConvolutionPlan>(&variant.plan);
            plan != nullptr && plan->transform.positions() > 1) {
            const std::array from_last = {plan->transform.columns, plan->transform.rows,
                                          plan->transform.planes};
            const int64_t outputs = from_last.at(problem.input.size() - 1 - axis);
            const int64_t spacing =
                problem.is_transposed() ? problem.stride[axis - 2] : problem.dilation[axis - 2];
            rows = std::lcm(rows, outputs > 1 ? outputs * spacing : 1);
        }
    }
    return rows;
}

// A band that ends within a Winograd tile pays for all of it.
void fit_bands_to_tiles(PlannedNetwork &network) {
    constexpr int64_t least_rows = 4;
    constexpr int64_t most_rows = 1 << 16;
    network::Program &program = network.program;
    network::Route route = *program.banded;
    for (size_t number = 0; number < route.stages.size(); ++number) {
        const network::Stage &stage = route.stages[number];
        int &tile_rows = route.tables.stages[number].tile_rows;
        for (size_t call = stage.first_call; call < stage.end_call && tile_rows > 1; ++call) {
            if (const auto *problem = program.band_calls[call].problem.as<Convolution>()) {
                const Kernel &kernel = network.kernel_of(program.calls.size() + call);
                const int64_t rows = winograd_rows(kernel, *problem, stage.axis);
                tile_rows = static_cast<int>(std::min(round_up(least_rows, rows), most_rows));
                break;
            }
        }
    }
    program.banded = std::make_shared<const network::Route>(std::move(route));
}

}  // namespace

bool has_cold_weights(const network::Program &program, const CpuMachine &cpu) {
    return program.weight_bytes() > cpu.l2_bytes;
}

PlannedNetwork plan_network(const std::string &name, network::Program program,
                            const std::vector<Planning> &chosen,
                            const std::function<void(const std::string &)> &announce) {
    check_kernel_name(name);
    std::vector<Planning> usual = chosen;
    for (Planning &planning : usual) {
        planning.options = {};
    }
    const auto plan = [&](const std::string &kernel, const Problem &problem) {
        announce(kernel);
        try {
            return plan_kernel(kernel, problem, chosen);
        } catch (const Refusal &) {
            return plan_kernel(kernel, problem, usual);
        }
    };
    PlannedNetwork network = {name, std::move(program), {}, {}};
    std::map<std::string, size_t> kernel_of_text;
    for (size_t number = 0; number < network.program.call_count(); ++number) {
        const network::Call &call = network.program.call(number);
        const auto [entry, is_new] = kernel_of_text.emplace(to_text(call.problem), network.kernels.size());
        if (is_new) {
            const std::string kernel = fmt::format("{}_step_{}", name, network.kernel_of_call.size() + 1);
            network.kernels.push_back(refusing_at(call.name, [&] { return plan(kernel, call.problem); }));
        }
        network.kernel_of_call.push_back(entry->second);
    }
    if (network.program.banded) {
        fit_bands_to_tiles(network);
    }
    return network;
}

std::vector<ListEntry> entries_of(const network::Program &program) {
    std::vector<ListEntry> entries;
    std::set<std::string> listed;
    for (size_t i = 0; i < program.call_count(); ++i) {
        const network::Call &call = program.call(i);
        if (listed.insert(to_text(call.problem)).second) {
            entries.push_back({fmt::format("step_{}", i + 1), call.problem, call.name});
        }
    }
    return entries;
}

Facade network_facade(const PlannedNetwork &network) {
    const std::string &name = network.name;
    const network::WeightsFile weights(network.program.constants, identity_of(network.program));
    Facade facade = {network_header(network),
                     {name, name + "_pack", name + "_packed_size", name + "_workspace_size",
                      name + "_metadata", name + "_metadata_entry"},
                     [&network, weights](auto generated) { return source_of(network, weights, generated); },
                     {},
                     web_interface(network, weights.bytes)};
    facade.files[name + ".safetensors"] = weights.content(network.program.constants);
    if (network.is_dynamic()) {
        facade.functions.insert(facade.functions.end(), {name + "_check_shape", name + "_output_shape"});
    }
    if (network.has_derived_input()) {
        facade.functions.push_back(name + "_input_shape");
    }
    if (network.program.streamed) {
        std::ranges::copy(stream_functions(network), std::back_inserter(facade.functions));
    }
    return facade;
}

}  // namespace tilewright
