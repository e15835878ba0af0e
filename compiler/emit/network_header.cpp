#include <fmt/ranges.h>

#include "compiler/emit/header_parts.h"
#include "compiler/emit/network.h"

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
    for (const std::string &field : prototypes.fields) {
        fields += fmt::format("    int64_t {};\n", field);
    }
    return fmt::format(
        "typedef struct {0}_shape {{\n{1}}} {0}_shape;\n\n"
        "/* Each function checks the shape first. For one that does not work, a size is 0. */\n{2}{3};\n",
        network.name, fields, network.has_derived_input() ? prototypes.input_shape + ";\n" : "",
        prototypes.output_shape);
}

}  // namespace

bool PlannedNetwork::has_derived_input() const {
    const auto is_derived = [](Size extent) {
        return !extent.is_known() && extent.formula()->op != Size::Op::given;
    };
    return std::ranges::any_of(program.inputs, [&](const network::Argument &input) {
        return std::ranges::any_of(input.shape, is_derived);
    });
}

NetworkPrototypes::NetworkPrototypes(const PlannedNetwork &network)
    : inputs(numbered("input", network.program.inputs.size())),
      outputs(numbered("output", network.program.outputs.size())) {
    const network::Program &program = network.program;
    for (int64_t i = 0; i < program.unknowns.count(); ++i) {
        fields.push_back(field_for(network::Unknowns::size(i), program.inputs));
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
    const auto shape_function = [&](std::string_view side, const std::vector<network::Argument> &tensors) {
        const std::vector<std::string> extents = numbered("extents", tensors.size());
        std::string measured;
        for (size_t i = 0; i < tensors.size(); ++i) {
            measured +=
                fmt::format(", int64_t {}[{}]", extents[i], std::max<size_t>(tensors[i].shape.size(), 1));
        }
        return fmt::format("tw_status {}_{}_shape({}{})", network.name, side, shape, measured);
    };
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
}

std::string network_header(const PlannedNetwork &network) {
    const NetworkPrototypes prototypes(network);
    std::string comment;
    std::string macros;
    const auto describe = [&](const std::string &parameter, const network::Argument &argument) {
        std::vector<std::string> extents;
        for (const Size extent : argument.shape) {
            const Formula *formula = extent.formula();
            extents.push_back(formula == nullptr               ? std::to_string(extent)
                              : formula->op == Size::Op::given ? prototypes.fields.at(formula->operands[0])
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
{shape}/* Pack the whole of {name}.safetensors once. Any number of threads can then share the packed weights. */
{packed_size};
{pack};

/* Each call that is under way needs a workspace of its own, of the size for its context. The packed weights
 * and the workspace are aligned to TW_PACKED_ALIGNMENT. */
{workspace_size};
{compute};

)",
        fmt::arg("name", network.name), fmt::arg("comment", comment), fmt::arg("macros", macros),
        fmt::arg("shape", network.is_dynamic() ? shape_struct(network, prototypes) + '\n' : ""),
        fmt::arg("packed_size", prototypes.packed_size), fmt::arg("pack", prototypes.pack),
        fmt::arg("workspace_size", prototypes.workspace_size), fmt::arg("compute", prototypes.compute));
    return whole_header(network.name, declarations);
}

}  // namespace tilewright
