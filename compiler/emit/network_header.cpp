#include <fmt/ranges.h>

#include "compiler/emit/header_parts.h"
#include "compiler/emit/network.h"
#include "compiler/emit/network_route.h"
#include "compiler/emit/network_rules.h"

namespace tilewright {
namespace {

std::vector<std::string> numbered(std::string_view word, size_t count) {
    std::vector<std::string> names;
    for (size_t i = 1; i <= count; ++i) {
        names.push_back(count == 1 ? std::string(word) : fmt::format("{}_{}", word, i));
    }
    return names;
}

// An unknown is named for the first axis that has it, as the axes of a kernel's tensors are.
std::string field_for(Size unknown, const std::vector<network::Argument> &inputs) {
    for (size_t input = 0; input < inputs.size(); ++input) {
        const Sizes &shape = inputs[input].shape;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            if (shape[axis].is_same_as(unknown)) {
                constexpr std::array from_last = {"width", "height", "depth"};
                const std::string name = axis < 2           ? (axis == 0 ? "batch" : "channels")
                                         : shape.size() > 5 ? fmt::format("axis_{}", axis)
                                                            : from_last.at(shape.size() - 1 - axis);
                return input == 0 ? name : fmt::format("input_{}_{}", input + 1, name);
            }
        }
    }
    throw std::logic_error("an unknown is no input's extent");
}

std::string shape_struct(const PlannedNetwork &network, const NetworkPrototypes &prototypes) {
    std::string fields;
    for (int64_t i = 0; i < std::ssize(prototypes.fields); ++i) {
        const network::Unknowns &unknowns = network.program.unknowns;
        fields +=
            fmt::format("    int64_t {};{}\n", prototypes.fields[i],
                        unknowns.is_capacity(i)
                            ? fmt::format(" /* The most that a size from the data may be; 0 means {}. */",
                                          unknowns.typical_values()[i])
                            : "");
    }
    std::string rules;
    for (const PlainRule &rule : plain_rules(network.program.unknowns, prototypes.fields)) {
        rules += fmt::format(" *   {}\n", rule.words);
    }
    return fmt::format(
        R"({rules}typedef struct {name}_shape {{
{fields}}} {name}_shape;

/* Gives the status of a shape, and writes why it does not work to `why`, as snprintf would. */
{check_shape};

/* The other functions check the shape first too. For one that does not work, a size is 0. Packed weights serve
 * every shape, so {name}_packed_size and {name}_pack also take NULL. */
{input_shape}{output_shape};
)",
        fmt::arg("rules", rules.empty() ? "" : "/* Among the rules for a shape:\n *\n" + rules + " */\n"),
        fmt::arg("name", network.name), fmt::arg("fields", fields),
        fmt::arg("check_shape", prototypes.check_shape),
        fmt::arg("input_shape", network.has_derived_input() ? prototypes.input_shape + ";\n" : ""),
        fmt::arg("output_shape", prototypes.output_shape));
}

std::string found_struct(const PlannedNetwork &network, const NetworkPrototypes &prototypes) {
    std::string members =
        network.is_dynamic()
            ? fmt::format(
                  "    {}_shape shape; /* After TW_NEEDS_MORE, this one has the room that was lacking. */\n",
                  network.name)
            : "";
    for (size_t i = 0; i < prototypes.outputs.size(); ++i) {
        members += fmt::format("    int64_t {}[{}];\n", prototypes.outputs[i],
                               std::max<size_t>(network.program.outputs[i].shape.size(), 1));
    }
    return fmt::format(
        R"(/* Some sizes come from the data. The shapes above are the most that the outputs can be, and so what to allocate.
 * A call writes each output densely from its start, and gives its extents here. They may be zero. */
typedef struct {0}_found {{
{1}}} {0}_found;

)",
        network.name, members);
}

}  // namespace

bool PlannedNetwork::has_derived_input() const {
    const auto is_derived = [](Size extent) {
        return !extent.is_known() && !network::Unknowns::index_of(extent);
    };
    return std::ranges::any_of(program.inputs, [&](const network::Argument &input) {
        return std::ranges::any_of(input.shape, is_derived);
    });
}

NetworkPrototypes::NetworkPrototypes(const PlannedNetwork &network)
    : inputs(numbered("input", network.program.inputs.size())),
      outputs(numbered("output", network.program.outputs.size())) {
    const network::Program &program = network.program;
    for (int64_t i = 0, capacities = 0; i < program.unknowns.count(); ++i) {
        capacities += program.unknowns.is_capacity(i) ? 1 : 0;
        fields.push_back(!program.unknowns.is_capacity(i)
                             ? field_for(network::Unknowns::size(i), program.inputs)
                         : capacities == 1 ? "most_found"
                                           : fmt::format("most_found_{}", capacities));
    }
    const std::string shape = fmt::format("const {}_shape *shape", network.name);
    const std::string first = network.is_dynamic() ? shape + ", " : "";
    std::string read;
    std::string written;
    for (size_t i = 0; i < inputs.size(); ++i) {
        read += fmt::format("const {} *{}, ", c_element(program.inputs[i].type), inputs[i]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
        written += fmt::format("{} *{}, ", c_element(program.outputs[i].type), outputs[i]);
    }
    if (program.finds_sizes()) {
        written += network.name + "_found *found, ";
    }
    const auto shape_function = [&](std::string_view side, const std::vector<network::Argument> &tensors) {
        const std::vector<std::string> extents = numbered("extents", tensors.size());
        std::string measured;
        for (size_t i = 0; i < tensors.size(); ++i) {
            measured +=
                fmt::format(", int64_t {}[{}]", extents[i], std::max<size_t>(tensors[i].shape.size(), 1));
        }
        return fmt::format("tw_status {}_{}_shape({}{})", network.name, side, shape, measured);
    };
    check_shape = fmt::format("tw_status {}_check_shape({}, char *why, size_t bytes)", network.name, shape);
    input_shape = shape_function("input", program.inputs);
    output_shape = shape_function("output", program.outputs);
    packed_size =
        fmt::format("size_t {}_packed_size({})", network.name, network.is_dynamic() ? shape : "void");
    pack = fmt::format(
        "tw_status {}_pack({}const void *weights, size_t bytes, void *packed, const tw_context *context)",
        network.name, first);
    workspace_size =
        fmt::format("size_t {}_workspace_size({}const tw_context *context)", network.name, first);
    compute =
        fmt::format("tw_status {}({}{}const void *packed, void *workspace, {}const tw_context *context)",
                    network.name, first, read, written);
    metadata = fmt::format("const char *{}_metadata(const char *key, size_t *bytes)", network.name);
    metadata_entry = fmt::format("int {}_metadata_entry(size_t index, const char *texts[2], size_t bytes[2])",
                                 network.name);
}

Json extents_json(const Sizes &shape, const std::vector<std::string> &fields) {
    Json extents = Json::array();
    for (const Size extent : shape) {
        const std::optional<int64_t> index = network::Unknowns::index_of(extent);
        const bool is_field = index && *index < std::ssize(fields);
        extents.push_back(extent.is_known() ? Json(int64_t{extent})
                          : is_field        ? Json(fields[*index])
                                            : Json());
    }
    return extents;
}

std::string network_header(const PlannedNetwork &network) {
    const NetworkPrototypes prototypes(network);
    std::string comment;
    std::string macros;
    const auto describe = [&](const std::string &parameter, const network::Argument &argument) {
        std::vector<std::string> extents;
        for (const Size extent : argument.shape) {
            const std::optional<int64_t> field = network::Unknowns::index_of(extent);
            extents.push_back(extent.is_known() ? std::to_string(extent)
                              : field           ? prototypes.fields.at(*field)
                                                : "?");
        }
        const Size elements = product_of(argument.shape);
        const std::string shape = fmt::to_string(fmt::join(extents, elements.is_known() ? "x" : " x "));
        // The reader lets no name hold a character that could end the comment.
        comment += fmt::format(" *   {:<10} \"{}\": {} {}\n", parameter, argument.name,
                               shape.empty() ? "one" : shape, word_for(argument.type, dtype_words));
        if (elements.is_known()) {
            macros += elements_macro(network.name, parameter, elements);
        }
    };
    for (size_t i = 0; i < prototypes.inputs.size(); ++i) {
        describe(prototypes.inputs[i], network.program.inputs[i]);
    }
    for (size_t i = 0; i < prototypes.outputs.size(); ++i) {
        describe(prototypes.outputs[i], network.program.outputs[i]);
    }
    const std::string declarations = fmt::format(
        R"(/* The tensors are dense and row-major, and must not overlap. f16 and bf16 elements are passed as their bits.
 *
{comment} */
{macros}
{shape}{found}/* Pack the whole of {name}.safetensors once. Any number of threads can then share the packed weights. */
{packed_size};
{pack};

/* Each call that is under way needs a workspace of its own, of the size for its context. The packed weights
 * and the workspace are aligned to TW_PACKED_ALIGNMENT. */
{workspace_size};
{compute};

{stream}/* The model's metadata has {entries}. The first function gives a key's value, or NULL if there is none.
 * The second gives an entry's key and value, or returns 0 past the last one. Each text ends with a NUL, and may
 * hold others, so `bytes` gets its length, unless that is NULL. */
{metadata};
{metadata_entry};

)",
        fmt::arg("stream", network.program.streamed ? stream_declarations(network) : ""),
        fmt::arg("entries", counted(std::ssize(network.program.metadata), "key")),
        fmt::arg("metadata", prototypes.metadata), fmt::arg("metadata_entry", prototypes.metadata_entry),
        fmt::arg("name", network.name), fmt::arg("comment", comment), fmt::arg("macros", macros),
        fmt::arg("shape", network.is_dynamic() ? shape_struct(network, prototypes) + '\n' : ""),
        fmt::arg("found", network.program.finds_sizes() ? found_struct(network, prototypes) : ""),
        fmt::arg("packed_size", prototypes.packed_size), fmt::arg("pack", prototypes.pack),
        fmt::arg("workspace_size", prototypes.workspace_size), fmt::arg("compute", prototypes.compute));
    return whole_header(network.name, declarations);
}

}  // namespace tilewright
