#include "compiler/c_interface.h"

#include <dlfcn.h>

#include <algorithm>
#include <regex>

#include <fmt/ranges.h>

#include "compiler/runtime_files.h"
#include "problem/integers.h"
#include "problem/list.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "problem/vocabulary.h"
#include "schedules/tiling/rim.h"
#include "schedules/tiling/signature.h"

namespace tilewright {
namespace {

// The keywords of C and C++, and what the header's own includes and the compilers define.
constexpr std::string_view reserved_words =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return "
    "co_yield "
    "compl concept const const_cast consteval constexpr constinit continue decltype default delete do double "
    "dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable "
    "namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct "
    "switch "
    "template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned "
    "using "
    "virtual void volatile while xor xor_eq main std linux unix offsetof NULL stddef stdint features atexit";

bool is_in_c_library(const std::string &name) {
    // libm depends on libc, so this searches both.
    static void *const library = dlopen("libm.so.6", RTLD_LAZY);
    return library != nullptr && dlsym(library, name.c_str()) != nullptr;
}

bool is_standard_type_or_limit(const std::string &name) {
    static const std::regex pattern(
        "(u?int\\w*|size|ptrdiff|max_align|w?char\\d*|nullptr)_t|(U?INT\\w*|SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|"
        "WINT)_(MIN|MAX|WIDTH|C)");
    return std::regex_match(name, pattern);
}

std::string_view c_type(DataType type) {
    return type == DataType::f32 ? "float" : "uint16_t";
}

struct TensorNames {
    std::string_view source, result, source_macro, result_macro;
};

TensorNames tensor_names(const Problem &problem) {
    return problem.is_gradient() ? TensorNames{"grad_output", "grad_input", "GRAD_OUTPUT", "GRAD_INPUT"}
                                 : TensorNames{"input", "output", "INPUT", "OUTPUT"};
}

std::string size_prototype(const Kernel &kernel) {
    return fmt::format("size_t {}_packed_size(void)", kernel.name);
}

std::string pack_prototype(const Kernel &kernel) {
    return fmt::format(
        "tw_status {}_pack(const {} *weight, const {} *bias, void *packed, const tw_context *context)",
        kernel.name, c_type(kernel.problem.dtype), c_type(kernel.problem.bias_type()));
}

std::string compute_prototype(const Kernel &kernel) {
    const TensorNames names = tensor_names(kernel.problem);
    return fmt::format("tw_status {0}(const {1} *{2}, {3}{1} *{4}, const tw_context *context)", kernel.name,
                       c_type(kernel.problem.dtype), names.source,
                       kernel.problem.is_pad() ? "" : "const void *packed, ", names.result);
}

std::string declarations(const Kernel &kernel) {
    const Problem &problem = kernel.problem;
    const Signature signature = make_signature(problem, kernel.plan);
    const TensorNames names = tensor_names(problem);
    const std::string_view layout = word_for(problem.layout, layout_words);

    std::string comment = fmt::format("/* {}\n *\n", to_text(problem));
    std::string macros;
    const auto describe = [&](std::string_view name, std::string_view macro, const Shape &shape,
                              const BufferShape &buffer, std::string_view order) {
        comment += fmt::format(" *   {:<12} {} {}, {}\n", name, shape_text(shape),
                               word_for(buffer.type, dtype_words), order);
        macros += fmt::format("#define {}_{}_ELEMENTS ((size_t){})\n", kernel.name, macro, buffer.elements());
    };
    describe(names.source, names.source_macro, source_shape(problem), signature.source, layout);
    if (!signature.weight.empty()) {
        describe("weight", "WEIGHT", problem.weight, signature.weight,
                 problem.layout == Layout::ascend ? "FRACTAL_Z" : "in this order");
        if (!signature.bias.empty()) {
            describe("bias", "BIAS", {signature.bias.elements()}, signature.bias,
                     "one for each output channel");
        } else {
            comment += " *   bias         none: pass NULL\n";
        }
    }
    describe(names.result, names.result_macro, result_shape(problem), signature.result, layout);

    const std::string packing =
        problem.is_pad() ? "" : fmt::format("{};\n{};\n", size_prototype(kernel), pack_prototype(kernel));
    return fmt::format("{} */\n{}{}{};\n\n", comment, macros, packing, compute_prototype(kernel));
}

std::string buffer_text(std::string_view name, const BufferShape &buffer, int64_t offset_bytes = 0) {
    const int64_t bytes = element_bytes(buffer.type);
    return fmt::format("{{{}, {}u, {}, {}, {}, {{{}}}}}", name, offset_bytes, bytes,
                       name == "packed" ? packed_alignment_bytes : bytes, buffer.extents.size(),
                       fmt::join(buffer.extents, ", "));
}

// A function's statement that runs one pipeline, unless an earlier one has failed.
std::string call_text(const std::string &pipeline, const std::vector<std::string> &buffers, int64_t folds = 0,
                      int64_t folds_per_task = 0) {
    return fmt::format(
        "    if (status == TW_OK) {{\n"
        "        int {0}_argv(void **);\n"
        "        const tw_buffer buffers[] = {{{1}}};\n"
        "        status = tw_call((tw_pipeline){{{0}_argv, {3}, {4}}}, buffers, {2}, context);\n"
        "    }}\n",
        pipeline, fmt::join(buffers, ", "), buffers.size(), folds, folds_per_task);
}

std::string definition(const std::string &prototype, const std::string &calls) {
    return fmt::format("{} {{\n    tw_status status = TW_OK;\n{}    return status;\n}}\n", prototype, calls);
}

std::string definitions(const Kernel &kernel) {
    const TensorNames names = tensor_names(kernel.problem);
    const std::vector<Plan> passes = passes_of(kernel.problem, kernel.plan);
    std::string packing;
    std::string computing;
    int64_t packed_bytes = 0;  // A whole number of alignments, as aligned_alloc demands.
    for (size_t pass = 0; pass < passes.size(); ++pass) {
        const Signature signature = make_signature(kernel.problem, passes[pass]);
        std::vector<std::string> compute = {buffer_text(names.source, signature.source)};
        if (!signature.packed.empty()) {
            compute.push_back(buffer_text("packed", signature.packed, packed_bytes));
            packed_bytes += round_up(signature.packed.bytes(), packed_alignment_bytes);
            std::vector<std::string> pack = {buffer_text("weight", signature.weight), compute.back()};
            if (!signature.bias.empty()) {
                pack.insert(pack.begin() + 1, buffer_text("bias", signature.bias));
            }
            packing += call_text(kernel.pack_symbol(pass), pack);
        }
        compute.push_back(buffer_text(names.result, signature.result));
        computing +=
            call_text(kernel.compute_symbol(pass), compute, signature.folds, passes[pass].folds_per_task);
    }
    return (packing.empty() ? ""
                            : fmt::format("{} {{ return {}u; }}\n", size_prototype(kernel), packed_bytes) +
                                  definition(pack_prototype(kernel), packing)) +
           definition(compute_prototype(kernel), computing);
}

}  // namespace

void check_kernel_name(std::string_view name) {
    constexpr size_t longest = 200;  // Leaves room in a file's name.
    check_identifier(name);
    const std::vector<std::string_view> words = split(reserved_words, " ");
    const std::string prefix = lowercase(name) + '_';
    if (name.size() > longest) {
        refuse("the name '{}' is longer than {} characters", excerpt(name), longest);
    }
    if (std::ranges::find(words, name) != words.end() || name.starts_with('_') ||
        is_standard_type_or_limit(std::string(name))) {
        refuse("the name '{}' is reserved in C or C++", name);
    }
    if (prefix.starts_with("tw_") || prefix.starts_with("halide_") || name.starts_with("TILEWRIGHT_")) {
        refuse("the name '{}' is reserved: tw_, halide_ and TILEWRIGHT_ start the runtime's names", name);
    }
    if (is_in_c_library(std::string(name))) {
        refuse("the name '{}' belongs to the C library", name);
    }
}

void SymbolTable::add(const Kernel &kernel) {
    check_kernel_name(kernel.name);
    for (const std::string_view suffix : split(kernel.problem.is_pad() ? "" : ",_pack,_packed_size", ",")) {
        const auto [entry, is_new] =
            kernel_of_symbol_.emplace(kernel.name + std::string(suffix), kernel.name);
        if (!is_new) {
            refuse("the kernels '{}' and '{}' would both define {}; rename one", entry->second, kernel.name,
                   entry->first);
        }
    }
}

std::vector<std::string> SymbolTable::symbols() const {
    std::vector<std::string> names;
    names.reserve(kernel_of_symbol_.size());
    for (const auto &[symbol, kernel] : kernel_of_symbol_) {
        names.push_back(symbol);
    }
    return names;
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

std::string wrapper_text(std::string_view header_file, std::span<const Kernel> kernels) {
    std::string text = fmt::format("#include \"{}\"\n#include \"runtime/call.h\"\n", header_file);
    for (const Kernel &kernel : kernels) {
        text += definitions(kernel);
    }
    return text;
}

}  // namespace tilewright
