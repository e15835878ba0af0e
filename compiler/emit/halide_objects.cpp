#include "compiler/emit/halide_objects.h"

#include <cstdlib>
#include <iostream>
#include <map>
#include <stdexcept>

#include <Halide.h>

#include "compiler/cache/identity.h"
#include "compiler/emit/scratch_bound.h"
#include "compiler/emit/wrapper.h"
#include "schedules/definition.h"
#include "schedules/streaming/streaming_pipeline.h"
#include "schedules/tiled/kernel_generator.h"
#include "support/files.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;
using Halide::OutputFileType;
using Outputs = std::map<OutputFileType, std::string>;

Halide::Target halide_target(const Target &target) {
    Halide::Target made{std::string(facts_of(target.isa).halide_target)};
    made.set_features(
        {Halide::Target::NoRuntime, Halide::Target::UserContext, Halide::Target::NoBoundsQuery});
    if (target.is_host) {
        made.processor_tune = Halide::get_host_target().processor_tune;
    }
    return made;
}

Halide::Target halide_target(const Target &target, const Signature &signature) {
    Halide::Target made = halide_target(target);
    made.set_feature(Halide::Target::NoAsserts, !signature.allocates);
    // A strided buffer's extent times its stride may pass the span of its elements, which is all that is
    // limited.
    made.set_feature(Halide::Target::LargeBuffers, signature.allocates && signature.source.empty());
    for (const BufferShape &buffer :
         {signature.source, signature.result, signature.weight, signature.bias, signature.packed}) {
        if (surely(below(std::numeric_limits<int32_t>::max(), buffer.bytes()))) {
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
void restrain_llvm() {
    setenv("HL_LLVM_ARGS", "-vectorize-slp=false -scalar-evolution-huge-expr-threshold=32", 1);
}

void write_pipeline(const GeneratedPipeline &pipeline, const fs::path &folder, Outputs outputs) {
    const std::string &symbol = pipeline.module.name();
    outputs[OutputFileType::object] = folder / (symbol + ".o");
    pipeline.module.compile(outputs);
    write_file(folder / (symbol + ".c"), caller_text(symbol, pipeline.sizes, pipeline.has_second_output));
    if (const std::optional<Size> bytes = scratch_bound(pipeline.module, pipeline.sizes)) {
        write_file(folder / (symbol + scratch_suffix), scratch_text(symbol, *bytes));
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
    restrain_llvm();
    Outputs listings;
    if (with_stmt) {
        listings[OutputFileType::stmt] = folder / stmt_file;
    }
    if (with_assembly) {
        listings[OutputFileType::assembly] = folder / assembly_file;
    }
    std::map<fs::path, std::string> listed;
    for (const Variant &variant : kernel.variants) {
        GeneratePipeline *generate = problem.op == Op::reduce       ? generate_reduce
                                     : problem.is_streaming()       ? generate_sweep
                                     : problem.is_pad()             ? generate_pad
                                     : problem.is_weight_gradient() ? generate_weight_gradient
                                                                    : generate_convolution;
        GeneratePipeline *generate_pack = generate_packing;
        GeneratePipeline *generate_bias = generate_bias_gradient;
        if (const auto *definition = std::get_if<DefinitionPlan>(&variant.plan)) {
            generate = generate_definition;
            generate_pack = generate_definition_packing;
            generate_bias = generate_definition_bias_gradient;
            if (const auto *autoscheduler = std::get_if<AutoschedulerPlan>(&definition->loops)) {
                load_autoscheduler(autoscheduler->name);
            }
        }
        const std::vector<Plan> &passes = variant.passes;
        for (size_t pass = 0; pass < passes.size(); ++pass) {
            const Halide::Target target =
                halide_target(variant.needed_target(), make_signature(problem, passes[pass]));
            write_pipeline(generate(problem, passes[pass], target, variant.compute_symbol(problem, pass)),
                           folder, listings);
            for (const auto &[type, path] : listings) {
                listed[path] += read_file(path);
            }
            if (passes[pass].is_winograd()) {
                GeneratePipeline *guard =
                    problem.packs_weights() ? generate_safe_range : generate_gradient_guard;
                write_pipeline(guard(problem, passes[pass], target, variant.guard_symbol(problem)), folder,
                               {});
            }
            if (problem.packs_weights()) {
                write_pipeline(
                    generate_pack(problem, passes[pass], target, variant.pack_symbol(problem, pass)), folder,
                    {});
            } else if (problem.bias != Bias::none && pass == 0) {
                write_pipeline(generate_bias(problem, passes[pass], target, variant.bias_symbol(problem)),
                               folder, {});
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
