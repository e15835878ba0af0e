#include "compiler/emit/header.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "compiler/toolchain/runtime_files.h"
#include "problem/dimensions.h"
#include "problem/dynamic.h"
#include "problem/layout.h"
#include "problem/text.h"

namespace tilewright {
namespace {

std::string_view c_type(DataType type) {
    return type == DataType::f32 ? "float" : "uint16_t";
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
    const Dimensions sizes(problem);
    const Prototypes prototypes(kernel);
    const std::string_view layout = word_for(problem.layout, layout_words);

    std::string comment = fmt::format("/* {}\n *\n", to_text(problem));
    std::string macros;
    const auto describe = [&](std::string_view name, const Sizes &shape, Size elements, DataType type,
                              std::string_view order) {
        std::vector<std::string> extents;
        for (const Size extent : shape) {
            extents.push_back(extent.is_known() ? std::to_string(extent) : "?");
        }
        comment += fmt::format(" *   {:<12} {} {}, {}\n", name, fmt::join(extents, "x"),
                               word_for(type, dtype_words), order);
        std::string macro(name);
        std::ranges::transform(macro, macro.begin(),
                               [](char c) { return static_cast<char>(std::toupper(c)); });
        macros += elements.is_known() ? fmt::format("#define {}_{}_ELEMENTS ((size_t){})\n", kernel.name,
                                                    macro, int64_t{elements})
                                      : "";
    };
    describe(prototypes.source, sizes.source, source_layout(problem).elements, problem.dtype, layout);
    if (!problem.is_pad()) {
        const std::string prefix = problem.is_weight_gradient() ? "grad_" : "";
        describe(prefix + "weight", sizes.weight, weight_layout(problem).elements, problem.dtype,
                 problem.layout == Layout::ascend ? "FRACTAL_Z" : "in this order");
        if (problem.bias != Bias::none) {
            describe(prefix + "bias", {sizes.result[1]}, sizes.result[1], problem.bias_type(),
                     "one for each output channel");
        } else {
            comment += fmt::format(" *   {:<12} none: pass NULL\n", prefix + "bias");
        }
    }
    describe(prototypes.result, sizes.result, result_layout(problem).elements, problem.dtype, layout);

    return fmt::format(
        "{} */\n{}{}{}{};\n\n", comment, macros,
        problem.is_dynamic() ? shape_struct(kernel) + prototypes.output_shape + ";\n" : "",
        problem.packs_weights() ? fmt::format("{};\n{};\n", prototypes.packed_size, prototypes.pack) : "",
        prototypes.compute);
}

}  // namespace

Prototypes::Prototypes(const Kernel &kernel)
    : source(kernel.problem.is_input_gradient() ? "grad_output" : "input"),
      result(kernel.problem.is_input_gradient()    ? "grad_input"
             : kernel.problem.is_weight_gradient() ? "grad_output"
                                                   : "output") {
    const Problem &problem = kernel.problem;
    const std::string shape = fmt::format("const {}_shape *shape", kernel.name);
    const std::string first = problem.is_dynamic() ? shape + ", " : "";
    const std::string_view type = c_type(problem.dtype);
    output_shape = fmt::format("tw_status {}_output_shape({}, int64_t extents[{}])", kernel.name, shape,
                               problem.input.size());
    packed_size =
        fmt::format("size_t {}_packed_size({})", kernel.name, problem.is_dynamic() ? shape : "void");
    pack = fmt::format(
        "tw_status {}_pack({}const {} *weight, const {} *bias, void *packed, const tw_context *context)",
        kernel.name, first, type, c_type(problem.bias_type()));
    const std::string others =
        problem.is_weight_gradient()
            ? fmt::format("const {0} *grad_output, {0} *grad_weight, {1} *grad_bias", type,
                          c_type(problem.bias_type()))
            : fmt::format("{}{} *{}", problem.is_pad() ? "" : "const void *packed, ", type, result);
    compute = fmt::format("tw_status {}({}const {} *{}, {}, const tw_context *context)", kernel.name, first,
                          type, source, others);
}

std::string header_text(std::string_view library, std::span<const Kernel> kernels) {
    std::string body;
    for (const Kernel &kernel : kernels) {
        body += declarations(kernel);
    }
    const std::span<const EmbeddedFile> files = runtime_files();
    return fmt::format(R"(/* Generated by Tilewright. Link with -l{0} -lpthread -lm -ldl.
 *
 * Shapes are logical, channels first; the layout says how a tensor lies in memory. Tensors are dense and must not
 * overlap. f16 and bf16 elements are passed as their bits. Pack the weights once, into NAME_packed_size() bytes
 * aligned to TW_PACKED_ALIGNMENT; they serve only the build of the kernel that packed them. */
#ifndef TILEWRIGHT_LIBRARY_{0}
#define TILEWRIGHT_LIBRARY_{0}

{1}
#ifdef __cplusplus
extern "C" {{
#endif

{2}#ifdef __cplusplus
}}
#endif

#endif
)",
                       library, std::ranges::find(files, "runtime/types.h", &EmbeddedFile::path)->text, body);
}

}  // namespace tilewright
