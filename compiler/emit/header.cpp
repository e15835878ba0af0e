#include "compiler/emit/header.h"

#include <fmt/ranges.h>

#include "compiler/emit/header_parts.h"
#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/text.h"

namespace tilewright {
namespace {

// Each parameter ends with a comma, since the context follows them all.
std::string parameters(const std::vector<Operand> &operands) {
    std::string text;
    for (const Operand &operand : operands) {
        text += fmt::format("{}{} *{}, ", operand.is_written() ? "" : "const ",
                            operand.role == Role::packed ? "void" : c_element(operand.type), operand.name);
    }
    return text;
}

std::string sizes_text(const Sizes &sizes, std::string_view separator) {
    std::vector<std::string> words;
    for (const Size size : sizes) {
        words.push_back(size.is_known() ? std::to_string(size) : "?");
    }
    return fmt::to_string(fmt::join(words, separator));
}

std::string order_text(const Problem &problem, const Operand &operand) {
    const auto *convolution = problem.as<Convolution>();
    const bool is_gradient = problem->is_weight_gradient() && operand.is_written();
    if (operand.role == (is_gradient ? Role::result : Role::weight)) {
        return operand.layout == Layout::ascend ? "FRACTAL_Z" : "in this order";
    }
    if (operand.name == "input_zero_point") {
        return "one for the tensor";
    }
    if (operand.role == Role::bias || operand.name == "weight_zero_point" || is_gradient) {
        return "one for each output channel";
    }
    const bool is_plain = convolution != nullptr ? !convolution->is_fused() : problem.as<Pad>() != nullptr;
    return is_plain ? std::string(word_for(operand.layout, layout_words))
                    : "with strides " + sizes_text(operand.strides, ",");
}

std::string shape_struct(const Kernel &kernel) {
    std::string fields;
    for (const ShapeField &field : shape_fields(kernel.problem)) {
        fields += fmt::format("    int64_t {};{}\n", field.name,
                              !field.slot            ? " /* Of a task; 0 leaves it to the kernel. */"
                              : field.shapes_weights ? " /* Packed weights serve one value. */"
                                                     : "");
    }
    return fmt::format("typedef struct {0}_shape {{\n{1}}} {0}_shape;\n", kernel.name, fields);
}

std::string declarations(const Kernel &kernel) {
    const Problem &problem = kernel.problem;
    const Prototypes prototypes(kernel);
    std::string comment = fmt::format("/* {}\n *\n", to_text(problem));
    std::string macros;
    for (const Operand &operand : unpacked_operands(problem)) {
        if (operand.is_absent()) {
            comment += fmt::format(" *   {:<12} none: pass NULL\n", operand.name);
            continue;
        }
        comment += fmt::format(" *   {:<12} {} {}, {}\n", operand.name, sizes_text(operand.shape, "x"),
                               word_for(operand.type, dtype_words), order_text(problem, operand));
        if (operand.elements.is_known()) {
            macros += elements_macro(kernel.name, operand.name, operand.elements);
        }
    }

    return fmt::format(
        "{} */\n{}{}{}{};\n\n", comment, macros,
        problem->is_dynamic() ? shape_struct(kernel) + prototypes.output_shape + ";\n" : "",
        problem->packs_weights() ? fmt::format("{};\n{};\n", prototypes.packed_size, prototypes.pack) : "",
        prototypes.compute);
}

}  // namespace

Prototypes::Prototypes(const Kernel &kernel) {
    const Problem &problem = kernel.problem;
    const std::string shape = fmt::format("const {}_shape *shape", kernel.name);
    const std::string first = problem->is_dynamic() ? shape + ", " : "";
    output_shape = fmt::format("tw_status {}_output_shape({}, int64_t extents[{}])", kernel.name, shape,
                               problem->output_sizes().size());
    packed_size =
        fmt::format("size_t {}_packed_size({})", kernel.name, problem->is_dynamic() ? shape : "void");
    pack = fmt::format("tw_status {}_pack({}{}void *packed, const tw_context *context)", kernel.name, first,
                       parameters(problem->weights()));
    compute = fmt::format("tw_status {}({}{}const tw_context *context)", kernel.name, first,
                          parameters(problem->operands()));
}

std::string header_text(std::string_view library, std::span<const Kernel> kernels) {
    std::string body =
        R"(/* Shapes are logical, channels first; the layout says how a tensor lies in memory. Tensors are dense unless they
 * have strides, and must not overlap. f16 and bf16 elements are passed as their bits. Pack the weights once, into
 * NAME_packed_size() bytes aligned to TW_PACKED_ALIGNMENT; they serve only the build of the kernel that packed them. */

)";
    for (const Kernel &kernel : kernels) {
        body += declarations(kernel);
    }
    return whole_header(library, body);
}

}  // namespace tilewright
