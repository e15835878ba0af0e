#include "compiler/emit/wrapper.h"

#include <fmt/ranges.h>

#include "compiler/emit/c_block.h"
#include "compiler/emit/header.h"
#include "problem/dimensions.h"
#include "problem/dynamic.h"
#include "problem/shape_rules.h"
#include "problem/validate.h"
#include "schedules/tiling/plan/signature.h"
#include "support/digest.h"

namespace tilewright {
namespace {

class KernelWrapper {
public:
    explicit KernelWrapper(const Kernel &kernel)
        : kernel_(kernel), problem_(kernel.problem), prototypes_(kernel), fields_(shape_fields(problem_)) {}

    std::string text() const {
        return (problem_.is_dynamic() ? shape_reader() + output_shape() : "") +
               (problem_.packs_weights()
                    ? packed_size() + dispatching(prototypes_.pack, &KernelWrapper::add_packing)
                    : "") +
               dispatching(prototypes_.compute, problem_.is_weight_gradient()
                                                    ? &KernelWrapper::add_weight_gradient
                                                : problem_.is_streaming() ? &KernelWrapper::add_streaming
                                                                          : &KernelWrapper::add_computing);
    }

private:
    // Packed weights start with a line for their stamp and a line for the guard's safe range.
    static constexpr int64_t safe_range_offset_bytes = packed_alignment_bytes;

    struct Pass {
        bool is_fallback;
        Signature signature;
        Size begin_bytes, end_bytes;  // Of its packed weights.
    };

    // Gives the C parameter that has this role.
    std::string name_of(Role role) const {
        const std::vector<Operand> operands = call_operands(problem_);
        return std::ranges::find(operands, role, &Operand::role)->name;
    }

    std::vector<Pass> passes(const Variant &variant) const {
        std::vector<Pass> all;
        for (const Plan &plan : variant.passes) {
            const Signature signature = make_signature(problem_, plan);
            const Size begin =
                all.empty() ? Size(safe_range_offset_bytes + packed_alignment_bytes) : all.back().end_bytes;
            const bool is_fallback = all.size() == 1 && variant.plan.has_fallback();
            all.push_back({is_fallback, signature, begin,
                           begin + round_up(signature.packed.bytes(), packed_alignment_bytes)});
        }
        return all;
    }

    std::string shape_reader() const {
        Block block;
        block.add("if (shape == NULL) return TW_NULL_ARGUMENT;");
        for (size_t i = 0; i < fields_.size(); ++i) {
            const std::optional<Slot> &slot = fields_[i].slot;
            block.add("given[{}] = shape->{};", i, fields_[i].name);
            block.add("if (given[{}] < {}) return TW_BAD_SIZE;", i, slot ? least_number(problem_, *slot) : 0);
            block.add("if (given[{}] > {}) return TW_TOO_LARGE;", i, max_axis_extent);
        }
        std::vector<ShapeRule> rules = shape_rules(problem_);
        for (const Variant &variant : kernel_.variants) {
            for (const Pass &pass : passes(variant)) {
                rules.push_back(
                    {at_most(pass.signature.packed.elements(), max_flat_elements), "TW_TOO_LARGE"});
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

    std::string output_shape() const {
        Block block = opening();
        block.add("if (extents == NULL) return TW_NULL_ARGUMENT;");
        const Sizes output = Dimensions(problem_).output;
        for (size_t axis = 0; axis < output.size(); ++axis) {
            block.add("extents[{}] = {};", axis, block(output[axis]));
        }
        block.add("return TW_OK;");
        return block.after(prototypes_.output_shape);
    }

    // The same on every CPU, and a whole number of alignments, as aligned_alloc demands.
    std::string packed_size() const {
        Size bytes = 0;
        for (const Variant &variant : kernel_.variants) {
            bytes = greater(bytes, passes(variant).back().end_bytes);
        }
        Block block = opening("0");
        block.add("return (size_t){};", block(bytes));
        return block.after(prototypes_.packed_size);
    }

    std::string dispatching(const std::string &prototype,
                            void (KernelWrapper::*add_calls)(Block &, const Variant &) const) const {
        Block function = opening();
        for (const Variant &variant : kernel_.variants) {
            Block block;
            (this->*add_calls)(block, variant);
            block.add("return status;");
            function.add("{}", block.after(fmt::format("if (tw_usable_level() >= {})",
                                                       facts_of(variant.needed_target().isa).level)));
        }
        function.add("return TW_UNSUPPORTED_CPU;");
        return function.after(prototype);
    }

    void add_streaming(Block &block, const Variant &variant) const {
        const Pass pass = passes(variant).front();
        add_call(block, variant.compute_symbol(problem_, 0), pass, "1", pass.signature.operands);
    }

    std::string stamp(const Variant &variant) const {
        std::string stamp = fmt::format("0x{}u", digest_of(variant.recipe(problem_)));
        for (size_t i = 0; i < fields_.size(); ++i) {
            stamp = fields_[i].shapes_weights ? fmt::format("tw_stamp_with({}, given[{}])", stamp, i) : stamp;
        }
        return stamp;
    }

    void add_packing(Block &block, const Variant &variant) const {
        block.add("if (weight == NULL || ({} && bias == NULL)) return TW_NULL_ARGUMENT;",
                  problem_.bias != Bias::none ? 1 : 0);
        block.add("status = tw_write_stamp(packed, 0);");
        size_t number = 0;
        for (const Pass &pass : passes(variant)) {
            const Signature &buffers = pass.signature;
            add_call(block, variant.pack_symbol(problem_, number++), pass, "1",
                     {{"weight", buffers.weight},
                      {"bias", buffers.bias},
                      {"packed", buffers.packed, pass.begin_bytes}});
            if (!buffers.safe_range.empty()) {
                add_call(
                    block, variant.guard_symbol(problem_), pass, "1",
                    {{"weight", buffers.weight}, {"packed", buffers.safe_range, safe_range_offset_bytes}});
            }
        }
        block.add("if (status == TW_OK) status = tw_write_stamp(packed, {});", stamp(variant));
    }

    void add_computing(Block &block, const Variant &variant) const {
        if (!problem_.is_pad()) {
            block.add("status = tw_check_stamp(packed, {});", stamp(variant));
        }
        size_t number = 0;
        for (const Pass &pass : passes(variant)) {
            const Signature &buffers = pass.signature;
            if (!buffers.rejected.empty()) {
                block.add("float rejected = 0;");
            }
            std::vector<OperandBuffer> arguments = {
                {name_of(Role::source), buffers.source},
                {"packed", buffers.packed, pass.begin_bytes},
                {"packed", buffers.safe_range, safe_range_offset_bytes},
                {"&rejected", buffers.rejected},
                {name_of(Role::result), pass.is_fallback ? buffers.result : BufferShape{}},
                {"moments", pass.is_fallback ? buffers.moments : BufferShape{}}};
            arguments.insert(arguments.end(), buffers.operands.begin(), buffers.operands.end());
            arguments.insert(arguments.end(),
                             {{name_of(Role::result), buffers.result}, {"moments", buffers.moments}});
            add_call(block, variant.compute_symbol(problem_, number++), pass,
                     pass.is_fallback ? "rejected != 0" : block(buffers.is_needed) + " != 0", arguments);
        }
    }

    // A weight gradient's guard chooses one of its two passes.
    void add_weight_gradient(Block &block, const Variant &variant) const {
        const std::vector<Pass> all = passes(variant);
        const Signature &buffers = all.front().signature;
        const OperandBuffer input = {name_of(Role::source), buffers.source};
        const OperandBuffer grad_output = {name_of(Role::second_source), buffers.result};
        if (!buffers.bias.empty()) {
            block.add("if ({} == NULL) return TW_NULL_ARGUMENT;", name_of(Role::second_result));
        }
        block.add("float rejected = 0;");
        if (!buffers.rejected.empty()) {
            add_call(block, variant.guard_symbol(problem_), all.front(), "1",
                     {input, grad_output, {"&rejected", buffers.rejected}});
        }
        size_t number = 0;
        for (const Pass &pass : all) {
            add_call(block, variant.compute_symbol(problem_, number++), pass,
                     pass.is_fallback ? "rejected != 0" : "rejected == 0",
                     {input, grad_output, {name_of(Role::result), buffers.weight}});
        }
        if (!buffers.bias.empty()) {
            add_call(block, variant.bias_symbol(problem_), all.front(), "1",
                     {grad_output, {name_of(Role::second_result), buffers.bias}});
        }
    }

    // Arguments with an empty shape are left out.
    static void add_call(Block &block, const std::string &symbol, const Pass &pass,
                         std::string_view condition, const std::vector<OperandBuffer> &arguments) {
        std::vector<std::string> described;
        for (const auto &[name, buffer, offset_bytes] : arguments) {
            if (buffer.empty()) {
                continue;
            }
            std::vector<std::string> axes;
            for (const auto &[extent, stride] : buffer.axes()) {
                const std::string first = block(extent);
                axes.push_back(fmt::format("{{{}, {}}}", first, block(stride)));
            }
            const int64_t bytes = element_bytes(buffer.type);
            described.push_back(fmt::format("{{{}, {}, {}, {}, {}, {{{}}}}}", name, block(offset_bytes),
                                            bytes, name == "packed" ? packed_alignment_bytes : bytes,
                                            axes.size(), fmt::join(axes, ", ")));
        }
        const std::string pad_blocks = block(pass.signature.pad_blocks);
        block.add(
            "if (status == TW_OK && {}) status = {}_call(given, {}, {}, (const tw_buffer[]){{{}}}, {}, "
            "context);",
            condition, symbol, pad_blocks, block(pass.signature.blocks_per_task), fmt::join(described, ", "),
            described.size());
    }

    const Kernel &kernel_;
    const Problem &problem_;
    Prototypes prototypes_;
    std::vector<ShapeField> fields_;
};

}  // namespace

std::string caller_text(const std::string &symbol, const Sizes &sizes, bool has_second_output) {
    Block block;
    block.add("_Static_assert({} <= TW_MOST_SIZES, \"\");", sizes.size());
    block.add("const int sizes[] = {{{}0}};", block.listed(sizes));
    block.add("int {}_argv(void **);", symbol);
    block.add("const tw_pipeline pipeline = {{{}_argv, sizes, {}, pad_blocks, blocks_per_task, {}}};", symbol,
              sizes.size(), has_second_output ? 2 : 1);
    block.add("return tw_call(pipeline, buffers, count, context);");
    return block.after(
        fmt::format("static tw_status {}_call(const int64_t *given, int pad_blocks, int blocks_per_task, "
                    "const tw_buffer *buffers, int count, const tw_context *context)",
                    symbol));
}

std::string wrapper_text(std::string_view header_file, std::string_view callers,
                         std::span<const Kernel> kernels) {
    std::string text;
    for (const std::string_view file :
         {header_file, {"runtime/call.h"}, {"runtime/isa.h"}, {"runtime/sizes.h"}}) {
        text += fmt::format("#include \"{}\"\n", file);
    }
    text += callers;
    for (const Kernel &kernel : kernels) {
        text += KernelWrapper(kernel).text();
    }
    return text;
}

}  // namespace tilewright
