#include "compiler/emit/wrapper.h"

#include <fmt/ranges.h>

#include "compiler/emit/c_block.h"
#include "compiler/emit/header.h"
#include "compiler/emit/sequential_call.h"
#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"
#include "support/digest.h"

namespace tilewright {
namespace {

class KernelWrapper {
public:
    explicit KernelWrapper(const Kernel &kernel)
        : kernel_(kernel), problem_(kernel.problem), prototypes_(kernel), fields_(shape_fields(problem_)) {}

    std::string text() const {
        return (problem_.is_dynamic() ? shape_reader() + output_shape() : "") +
               (problem_.packs_weights() ? packed_size() + dispatching(prototypes_.pack, Function::pack)
                                         : "") +
               dispatching(prototypes_.compute, Function::compute);
    }

private:
    enum class Function { pack, compute };

    std::string shape_reader() const {
        Block block;
        block.add("if (shape == NULL) return TW_NULL_ARGUMENT;");
        for (size_t i = 0; i < fields_.size(); ++i) {
            block.add("given[{}] = shape->{};", i, fields_[i].name);
            block.add("if (given[{}] < {}) return TW_BAD_SIZE;", i, fields_[i].least);
            block.add("if (given[{}] > {}) return TW_TOO_LARGE;", i, max_axis_extent);
        }
        std::vector<ShapeRule> rules = shape_rules(problem_);
        for (const Variant &variant : kernel_.variants) {
            for (const KernelPipeline &pipeline : pipelines_of(kernel_.problem, variant.passes)) {
                if (pipeline.job == KernelPipeline::pack) {
                    rules.push_back({at_most(pipeline.outputs.front().shape.elements(), max_flat_elements),
                                     "TW_TOO_LARGE"});
                }
            }
        }
        for (const auto &[holds, status] : rules) {
            if (!surely(holds)) {
                block.add("if (!{}) return {};", block(holds), status);
            }
        }
        block.add("return TW_OK;");
        return block.after(fmt::format(
            "static tw_status tw_shape_of_{0}(const {0}_shape *shape, int64_t *given)", kernel_.name));
    }

    Block opening(std::string_view if_bad = "status") const {
        const std::string read_shape = fmt::format("tw_shape_of_{}(shape, given)", kernel_.name);
        return function_opening(fields_.size(), problem_.is_dynamic() ? read_shape : "TW_OK", if_bad);
    }

    // Where no field shapes the weights, the shape may be NULL, and the typical one stands in.
    Block packing_opening(std::string_view if_bad) const {
        if (!problem_.is_dynamic() || std::ranges::any_of(fields_, &ShapeField::shapes_weights)) {
            return opening(if_bad);
        }
        std::string values;
        for (const ShapeField &field : fields_) {
            values += fmt::format("{}, ", field.value);
        }
        return function_opening(
            fields_.size(),
            fmt::format("tw_shape_of_{0}(shape != NULL ? shape : &(const {0}_shape){{{1}}}, given)",
                        kernel_.name, values),
            if_bad);
    }

    std::string output_shape() const {
        Block block = opening();
        block.add("if (extents == NULL) return TW_NULL_ARGUMENT;");
        const Sizes output = problem_.output_sizes();
        for (size_t axis = 0; axis < output.size(); ++axis) {
            block.add("extents[{}] = {};", axis, block(output[axis]));
        }
        block.add("return TW_OK;");
        return block.after(prototypes_.output_shape);
    }

    // The same on every CPU, and a whole number of alignments, as aligned_alloc demands. A network adds these
    // up, so it needs them in 64 bits.
    std::string packed_size() const {
        Size bytes = 0;
        for (const Variant &variant : kernel_.variants) {
            bytes = greater(bytes, packed_bytes(pipelines_of(kernel_.problem, variant.passes)));
        }
        Block block = packing_opening("0");
        block.add("return {};", block(bytes));
        const bool takes_shape = problem_.is_dynamic();
        return block.after(
                   fmt::format("static int64_t tw_packed_bytes_of_{}({})", kernel_.name,
                               takes_shape ? fmt::format("const {}_shape *shape", kernel_.name) : "void")) +
               fmt::format("{} {{ return tw_addressable(tw_packed_bytes_of_{}({})); }}\n",
                           prototypes_.packed_size, kernel_.name, takes_shape ? "shape" : "");
    }

    std::string dispatching(const std::string &prototype, Function which) const {
        Block function = which == Function::pack ? packing_opening("status") : opening();
        for (const Operand &operand : which == Function::pack ? problem_.weights() : problem_.operands()) {
            if (!operand.is_absent()) {
                const Size is_needed = problem_.takes_empty_tensors() ? operand.elements : Size(1);
                function.add("if ({} == NULL && {} > 0) return TW_NULL_ARGUMENT;", operand.name,
                             function(is_needed));
            }
        }
        for (const Variant &variant : kernel_.variants) {
            function.add("{}", calls(variant, which)
                                   .after(fmt::format("if (tw_level_includes(tw_usable_level(), {}))",
                                                      facts_of(variant.needed_target().isa).level)));
        }
        function.add("return TW_UNSUPPORTED_CPU;");
        return function.after(prototype);
    }

    Block calls(const Variant &variant, Function which) const {
        const bool packs = which == Function::pack;
        Block block;
        if (packs) {
            block.add("status = tw_write_stamp(packed, 0);");
            add_check_of_range(block);
        } else if (problem_.packs_weights()) {
            block.add("status = tw_check_stamp(packed, {});", stamp(variant));
        }
        if (!packs && variant.plan.has_fallback()) {
            block.add("float rejected = 0;");
        }
        if (std::holds_alternative<SequentialPlan>(variant.plan)) {
            add_sequential_call(block, kernel_.problem);
        }
        const std::vector<Variant::Pipeline> pipelines = variant.pipelines(kernel_.problem);
        for (const KernelPipeline &pipeline : pipelines) {
            // A guard that judges only the weights leaves its verdict among them.
            if (const PipelineBuffer *verdict = pipeline.find("rejected");
                !packs && verdict != nullptr && pipeline.when == KernelPipeline::packing) {
                block.add("const float rejected = status == TW_OK ? ((const float *)packed)[{}] : 0;",
                          block(verdict->offset_bytes / f32_bytes));
            }
        }
        for (const Variant::Pipeline &pipeline : pipelines) {
            if ((pipeline.when == KernelPipeline::packing) == packs) {
                add_call(block, pipeline);
            }
        }
        if (packs) {
            block.add("if (status == TW_OK) status = tw_write_stamp(packed, {});", stamp(variant));
        }
        block.add("return status;");
        return block;
    }

    void add_check_of_range(Block &block) const {
        const auto *convolution = kernel_.problem.as<Convolution>();
        if (const auto range =
                convolution != nullptr ? convolution->quantisation.promised_range : std::nullopt) {
            block.add("if (status == TW_OK) status = tw_check_weights(weight, {}, {}, {});",
                      block(problem_.weights().front().elements), range->least, range->most);
        }
    }

    std::string stamp(const Variant &variant) const {
        std::string stamp = fmt::format("0x{}u", digest_of(variant.recipe(kernel_.problem)));
        for (size_t i = 0; i < fields_.size(); ++i) {
            stamp = fields_[i].shapes_weights ? fmt::format("tw_stamp_with({}, given[{}])", stamp, i) : stamp;
        }
        return stamp;
    }

    static void add_call(Block &block, const Variant::Pipeline &pipeline) {
        std::vector<std::string> described;
        for (const auto &[role, pointer, buffer, offset_bytes] : pipeline.buffers()) {
            std::vector<std::string> axes;
            for (const auto &[extent, stride] : buffer.axes()) {
                const std::string first = block(extent);
                axes.push_back(fmt::format("{{{}, {}}}", first, block(stride)));
            }
            const int64_t bytes = element_bytes(buffer.type);
            described.push_back(fmt::format("{{{}, {}, {}, {}, {}, {{{}}}}}", pointer, block(offset_bytes),
                                            bytes, pointer == "packed" ? packed_alignment_bytes : bytes,
                                            axes.size(), fmt::join(axes, ", ")));
        }
        const std::string condition = pipeline.when == KernelPipeline::if_rejected ? "rejected != 0"
                                      : pipeline.when == KernelPipeline::unless_rejected
                                          ? "rejected == 0"
                                          : block(pipeline.is_needed) + " != 0";
        const std::string blocks = block(pipeline.blocks);
        block.add(
            "if (status == TW_OK && {}) status = {}_call(given, {}, {}, (const tw_buffer[]){{{}}}, {}, "
            "context);",
            condition, pipeline.symbol, blocks, block(pipeline.blocks_per_task), fmt::join(described, ", "),
            described.size());
    }

    const Kernel &kernel_;
    const Op &problem_;
    Prototypes prototypes_;
    std::vector<ShapeField> fields_;
};

}  // namespace

std::string caller_text(const std::string &symbol, const Sizes &sizes, size_t output_count) {
    Block block;
    block.add("_Static_assert({} <= TW_MOST_SIZES, \"\");", sizes.size());
    block.add("const int sizes[] = {{{}0}};", block.listed(sizes));
    block.add("int {}_argv(void **);", symbol);
    block.add("const tw_pipeline pipeline = {{{}_argv, sizes, {}, blocks, blocks_per_task, {}}};", symbol,
              sizes.size(), output_count);
    block.add("return tw_call(pipeline, buffers, count, context);");
    return block.after(
        fmt::format("static tw_status {}_call(const int64_t *given, int blocks, int blocks_per_task, "
                    "const tw_buffer *buffers, int count, const tw_context *context)",
                    symbol));
}

std::string wrapper_text(std::string_view header_file, std::string_view callers,
                         std::span<const Kernel> kernels) {
    std::string text;
    for (const std::string_view file : {header_file,
                                        {"runtime/call.h"},
                                        {"runtime/isa.h"},
                                        {"runtime/sequential.h"},
                                        {"runtime/sizes.h"}}) {
        text += fmt::format("#include \"{}\"\n", file);
    }
    text += callers;
    for (const Kernel &kernel : kernels) {
        text += KernelWrapper(kernel).text();
    }
    return text;
}

}  // namespace tilewright
