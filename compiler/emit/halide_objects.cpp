#include "compiler/emit/halide_objects.h"

#include <cstdlib>
#include <iostream>
#include <map>
#include <stdexcept>

#include <Halide.h>

#include "compiler/cache/identity.h"
#include "compiler/emit/scratch_bound.h"
#include "compiler/emit/wrapper.h"
#include "schedules/attention/pipelines.h"
#include "schedules/definition.h"
#include "schedules/recurrent.h"
#include "schedules/streaming/streaming_pipeline.h"
#include "schedules/tiled/kernel_generator.h"
#include "support/files.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;
using Halide::OutputFileType;
using Outputs = std::map<OutputFileType, std::string>;

Halide::Target halide_target(const Target &target) {
    Halide::Target made{fmt::format("{}-{}{}", facts_of(target.architecture()).halide_name,
                                    facts_of(target.system).halide_name,
                                    facts_of(target.isa).halide_features)};
    made.set_features(
        {Halide::Target::NoRuntime, Halide::Target::UserContext, Halide::Target::NoBoundsQuery});
    if (target.is_host) {
        made.processor_tune = Halide::get_host_target().processor_tune;
    }
    return made;
}

Halide::Target halide_target(const Target &target, const KernelPipeline &pipeline) {
    Halide::Target made = halide_target(target);
    made.set_feature(Halide::Target::NoAsserts, !pipeline.allocates);
    for (const PipelineBuffer &buffer : pipeline.buffers()) {
        // A strided buffer's extent times its stride may pass the span of its elements, which is all that is
        // limited.
        const bool is_large = buffer.shape.strides.empty()
                                  ? surely(below(std::numeric_limits<int32_t>::max(), buffer.shape.bytes()))
                                  : pipeline.allocates;
        if (is_large && made.bits == 64) {
            made.set_feature(Halide::Target::LargeBuffers);
        }
    }
    return made;
}

void load_autoscheduler(const std::string &name) {
    Halide::load_plugin(
        halide_library().replace_filename(fmt::format("libautoschedule_{}.so", lowercase(name))));
    // Halide warns about the schedules that they write, which the user cannot change.
    std::cerr.rdbuf(nullptr);
}

// Both options concern the addresses of a tile's positions. Without the first, LLVM would pack them into a
// vector and unpack them at every step, on the ports that multiply. Without the second, it can take hours to
// compare them where a tile crosses rows. Halide reads the variable once, before it first generates code.
void restrain_llvm(const Target &target) {
    std::string flags = "-vectorize-slp=false -scalar-evolution-huge-expr-threshold=32";
    if (const std::string_view more = facts_of(target.system).aarch64_llvm_flags;
        target.architecture() == Architecture::aarch64 && !more.empty()) {
        flags += fmt::format(" {}", more);
    }
    setenv("HL_LLVM_ARGS", flags.c_str(), 1);
}

// There is one of these for each op and each kind of plan that serves it.
struct Generate {
    const PipelineRequest &request;

    GeneratedPipeline operator()(const Convolution &op, const ConvolutionPlan &plan) const {
        return (does(KernelPipeline::pack) ? generate_packing
                : does(KernelPipeline::guard)
                    ? op.is_quantised() ? generate_filter_loads : generate_safe_range
                    : generate_convolution)(op, plan, request);
    }
    GeneratedPipeline operator()(const Convolution &op, const WeightGradientPlan &plan) const {
        return (does(KernelPipeline::bias)    ? generate_bias_gradient
                : does(KernelPipeline::guard) ? generate_gradient_guard
                                              : generate_weight_gradient)(op, plan, request);
    }
    GeneratedPipeline operator()(const Pad &op, const PadPlan &plan) const {
        return generate_pad(op, plan, request);
    }
    GeneratedPipeline operator()(const Attention &op, const AttentionPlan &plan) const {
        return generate_attention(op, plan, request);
    }
    GeneratedPipeline operator()(const auto &op, const SweepPlan &plan) const {
        return generate_sweep(op, plan, request);
    }
    GeneratedPipeline operator()(const Reduce &op, const ReducePlan &plan) const {
        return generate_reduce(op, plan, request);
    }
    GeneratedPipeline operator()(const auto &op, const InterpolationPlan &plan) const {
        return generate_interpolation(op, plan, request);
    }
    GeneratedPipeline operator()(const Recurrent &op, const RecurrentPlan &plan) const {
        return generate_recurrent(op, plan, request);
    }
    GeneratedPipeline operator()(const auto &op, const DefinitionPlan &plan) const {
        if (const auto *autoscheduler = std::get_if<AutoschedulerPlan>(&plan.loops)) {
            load_autoscheduler(autoscheduler->name);
        }
        return generate_definition(op, plan, request);
    }
    GeneratedPipeline operator()(const Sequential & /*op*/, const SequentialPlan & /*plan*/) const {
        throw std::logic_error("a sequential op has no pipeline");
    }

    bool does(KernelPipeline::Job job) const { return request.pipeline.job == job; }
};

void write_pipeline(const GeneratedPipeline &pipeline, size_t output_count, const fs::path &folder,
                    Outputs outputs) {
    const std::string &symbol = pipeline.module.name();
    outputs[OutputFileType::object] = folder / (symbol + ".o");
    if (pipeline.module.target().arch == Halide::Target::WebAssembly) {
        outputs[OutputFileType::llvm_assembly] = folder / (symbol + ".ll");
    }
    pipeline.module.compile(outputs);
    write_file(folder / (symbol + ".c"), caller_text(symbol, pipeline.sizes, output_count));
    if (const std::optional<Size> bytes = scratch_bound(pipeline.module, pipeline.sizes)) {
        write_file(folder / (symbol + scratch_suffix), scratch_text(symbol, *bytes));
        write_file(folder / (symbol + most_scratch_suffix), most_scratch_text(symbol, *bytes));
    }
    if (!pipeline.autoschedule.empty()) {
        write_file(folder / autoschedule_file, pipeline.autoschedule);
    }
}

}  // namespace

std::string halide_target_name(const Target &target) {
    return halide_target(target).to_string();
}

void lower_kernel(const Kernel &kernel, const fs::path &folder, bool with_stmt, bool with_assembly) try {
    const Problem &problem = kernel.problem;
    restrain_llvm(kernel.variants.front().target);
    Outputs listings;
    if (with_stmt) {
        listings[OutputFileType::stmt] = folder / stmt_file;
    }
    if (with_assembly) {
        listings[OutputFileType::assembly] = folder / assembly_file;
    }
    std::map<fs::path, std::string> listed;
    for (const Variant &variant : kernel.variants) {
        // Halide numbers names as it goes, and the first pass is the one whose code people read.
        std::vector<Variant::Pipeline> pipelines = variant.pipelines(problem);
        std::ranges::sort(pipelines, {},
                          [](const KernelPipeline &one) { return std::pair(one.pass, one.job); });
        for (const Variant::Pipeline &pipeline : pipelines) {
            const PipelineRequest request = {pipeline, halide_target(variant.needed_target(), pipeline),
                                             pipeline.symbol};
            const Outputs wanted = pipeline.job == KernelPipeline::compute ? listings : Outputs{};
            write_pipeline(
                visit_together<GeneratedPipeline>(problem, variant.passes[pipeline.pass], Generate{request}),
                pipeline.outputs.size(), folder, wanted);
            for (const auto &[type, path] : wanted) {
                listed[path] += read_file(path);
            }
        }
        listings.clear();
    }
    for (const auto &[path, text] : listed) {
        write_file(path, text);
    }
} catch (const Halide::InternalError &error) {
    throw std::runtime_error(fmt::format(
        "Halide failed internally, and says where under HL_DEBUG_CODEGEN=1; try another schedule. {}",
        error.what()));
} catch (const Halide::Error &error) {
    throw std::runtime_error(error.what());
}

}  // namespace tilewright
