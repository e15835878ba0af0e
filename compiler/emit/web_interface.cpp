#include "compiler/emit/web_interface.h"

#include "compiler/emit/c_block.h"
#include "compiler/toolchain/runtime_files.h"
#include "network/route.h"
#include "problem/dynamic.h"
#include "problem/operands.h"
#include "support/json_reading.h"
#include "support/words.h"

namespace tilewright {
namespace {

// These are the words of ONNX Runtime Web.
std::string_view web_type(DataType type) {
    switch (type) {
    case DataType::f32: return "float32";
    case DataType::f16: return "float16";
    case DataType::bf16: return "bfloat16";
    case DataType::boolean: return "bool";
    case DataType::u8: return "uint8";
    case DataType::i8: return "int8";
    case DataType::i32: return "int32";
    case DataType::i64: return "int64";
    }
    throw std::logic_error("a type has no word on the web");
}

// A string in JSON is one in JavaScript and in TypeScript too, whatever it holds.
std::string web_string(const std::string &text) {
    return json_text(text, -1);
}

// JavaScript cannot work out a kernel's formulas, so this function tells it each operand's elements.
std::string counting_function(const Kernel &kernel, const std::string &name,
                              const std::vector<Operand> &operands) {
    Block block = function_opening(
        shape_fields(kernel.problem).size(),
        kernel.problem->is_dynamic() ? fmt::format("tw_shape_of_{}(shape, given)", kernel.name) : "TW_OK",
        "status");
    for (size_t i = 0; i < operands.size(); ++i) {
        block.add("elements[{}] = {};", i, block(operands[i].elements));
    }
    block.add("return TW_OK;");
    return block.after(fmt::format("tw_status {}(const void *shape, int64_t *elements)", name));
}

// A context needs the address of a function, which only C can take.
constexpr const char *progress_hook = R"(
__attribute__((import_module("env"), import_name("progress"))) int tw_tell_progress(double done);

static int tw_web_progress(void *user, double done) {
    (void)user;
    return tw_tell_progress(done);
}

uintptr_t tw_progress_hook(void) {
    return (uintptr_t)tw_web_progress;
}
)";

Json description_of(const PlannedNetwork &network, int64_t weights_file_bytes) {
    const network::Program &program = network.program;
    const std::vector<std::string> fields = NetworkPrototypes(network).fields;
    Json description = {{"fields", Json::array()},
                        {"inputs", Json::array()},
                        {"outputs", Json::array()},
                        {"metadata", Json::array()},
                        {"findsSizes", program.finds_sizes()},
                        {"weightsBytes", weights_file_bytes}};
    for (size_t i = 0; i < fields.size(); ++i) {
        description["fields"].push_back(
            {{"name", fields[i]}, {"typical", program.unknowns.typical_values()[i]}});
    }
    for (const auto &[key, value] : program.metadata) {
        description["metadata"].push_back(Json::array({key, value}));
    }
    size_t ports = 0;
    for (const auto &[side, all] : {std::pair{"inputs", &program.inputs}, {"outputs", &program.outputs}}) {
        for (const auto &[name, shape, type] : *all) {
            description[side].push_back(
                {{"name", program.model_names.empty() ? name : program.model_names.at(ports++)},
                 {"type", web_type(type)},
                 {"dims", extents_json(shape, fields)}});
        }
    }
    if (program.streamed) {
        const network::Stream &stream = program.streamed->stream;
        for (const int64_t field : stream.time_fields) {
            description["timeFields"].push_back(fields[field]);
        }
        for (size_t i = 0; i < stream.input_axes.size(); ++i) {
            if (const std::optional<int64_t> axis = stream.input_axes[i]) {
                description["inputs"][i]["timeAxis"] = *axis;
            }
        }
        for (size_t i = 0; i < stream.outputs.size(); ++i) {
            description["outputs"][i].update(
                {{"timeAxis", stream.outputs[i].axis}, {"delay", stream.outputs[i].delay}});
        }
    }
    return description;
}

// Declares an object with a tensor for each port. `kind` is the tensors' type.
std::string interface_text(std::string_view name, std::string_view kind, const std::vector<Json> &ports) {
    std::string members;
    for (const Json &port : ports) {
        members += fmt::format("  {}: {}<{}>;\n", web_string(port["name"]), kind, web_string(port["type"]));
    }
    return fmt::format("export interface {} {{\n{}}}\n\n", name, members);
}

std::string network_types(const Json &description) {
    std::string text = interface_text("Inputs", "Input", description["inputs"]) +
                       interface_text("Outputs", "Output", description["outputs"]);
    std::string loaded = "Network<Inputs, Outputs>";
    if (description.contains("timeFields")) {
        std::vector<Json> fixed;
        std::vector<Json> streamed;
        for (const Json &port : description["inputs"]) {
            (port.contains("timeAxis") ? streamed : fixed).push_back(port);
        }
        text += interface_text("Fixed", "Input", fixed) + interface_text("Pieces", "Input", streamed);
        loaded += " & Streaming<Fixed, Pieces, Outputs>";
    }
    return text + fmt::format("export function load(options?: NetworkOptions): Promise<{}>;\n", loaded);
}

}  // namespace

WebInterface web_interface(const PlannedNetwork &network, int64_t weights_file_bytes) {
    const Json description = description_of(network, weights_file_bytes);
    return {{"ports", "packed", "stream", "network"},
            json_text(description, -1),
            network_types(description),
            progress_hook,
            {"tw_progress_hook"}};
}

WebInterface web_interface(std::span<const Kernel> kernels) {
    WebInterface web = {{"kernels"}, {}, {}, {}, {}};
    Json described = Json::array();
    std::vector<std::string> names;
    for (const Kernel &kernel : kernels) {
        std::vector<Operand> operands = kernel.problem->weights();
        const size_t weights = operands.size();
        std::ranges::copy(kernel.problem->operands(), std::back_inserter(operands));
        Json one = {{"name", kernel.name}, {"fields", Json::array()}, {"operands", Json::array()}};
        for (const ShapeField &field : shape_fields(kernel.problem)) {
            one["fields"].push_back({{"name", field.name}, {"typical", field.value}});
        }
        for (size_t i = 0; i < operands.size(); ++i) {
            one["operands"].push_back({{"name", operands[i].name},
                                       {"type", web_type(operands[i].type)},
                                       {"role", i < weights                        ? "weight"
                                                : operands[i].role == Role::packed ? "packed"
                                                : operands[i].is_written()         ? "output"
                                                                                   : "input"}});
        }
        described.push_back(one);
        names.push_back(web_string(kernel.name));
        web.source +=
            counting_function(kernel, web.functions.emplace_back("tw_count_for_" + kernel.name), operands);
    }
    web.description = json_text({{"kernels", described}}, -1);
    web.types = fmt::format("export function load(options?: Options): Promise<Kernels<{}>>;\n",
                            fmt::join(names, " | "));
    return web;
}

std::string joined_modules(const std::vector<std::string_view> &texts) {
    constexpr std::string_view exporting = "export ";
    std::string joined;
    for (const std::string_view text : texts) {
        for (const std::string_view line : split(text, "\n")) {
            if (!line.starts_with("import {")) {
                joined.append(line.substr(line.starts_with(exporting) ? exporting.size() : 0))
                    .push_back('\n');
            }
        }
    }
    return joined;
}

std::string web_module_text(const std::string &name, const WebInterface &web, size_t plain_bytes,
                            size_t relaxed_bytes) {
    std::vector<std::string> modules = {"workers", "instance", "loading", "tensors"};
    modules.insert(modules.end(), web.modules.begin(), web.modules.end());
    std::vector<std::string_view> texts(modules.size());
    std::ranges::transform(modules, texts.begin(), [](const std::string &module) {
        return runtime_file(fmt::format("runtime/web/{}.mjs", module));
    });
    return fmt::format(
        "// Generated by Tilewright. {0}.d.mts says how to use it. It is also the script of its own "
        "Workers.\n{1}"
        "const library = {2};\nconst description = {3};\n\n"
        "export const load = (options = {{}}) => open(library, description, options);\n"
        "serve(library.name, description);\n",
        name, joined_modules(texts),
        json_text({{"name", name}, {"plainBytes", plain_bytes}, {"relaxedBytes", relaxed_bytes}}, -1),
        web.description);
}

std::string web_types_text(const WebInterface &web) {
    return fmt::format("// Generated by Tilewright.\n{}\n{}", runtime_file("runtime/web/types.d.mts"),
                       web.types);
}

}  // namespace tilewright
