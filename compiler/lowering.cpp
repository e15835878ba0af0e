#include "compiler/lowering.h"

#include <iostream>
#include <map>
#include <stdexcept>

#include <Halide.h>

#include "compiler/elf.h"
#include "compiler/files.h"
#include "generators/kernel_generator.h"
#include "schedules/tiling/rim.h"

namespace tilewright {
namespace {

using Halide::OutputFileType;
using Halide::Target;
using Outputs = std::map<OutputFileType, std::string>;

Target kernel_target(const Signature &signature) {
    Target target = Halide::get_host_target().with_feature(Target::NoRuntime);
    target.set_features({Target::UserContext, Target::NoBoundsQuery});
    // A gather is entered once for each fold, and allocates nothing that could fail.
    target.set_feature(Target::NoAsserts, signature.folds > 0);
    for (const BufferShape &buffer :
         {signature.source, signature.result, signature.weight, signature.bias, signature.packed}) {
        if (buffer.bytes() > std::numeric_limits<int32_t>::max()) {
            target.set_feature(Target::LargeBuffers);
        }
    }
    return target;
}

}  // namespace

VectorUnit host_vector_unit() {
    const Target host = Halide::get_host_target();
    const int bytes = host.natural_vector_size<float>() * 4;
    return {bytes, host.arch != Target::X86 || bytes == 64 ? 32 : 16};
}

std::string host_target_name() {
    return Halide::get_host_target().to_string();
}

std::filesystem::path halide_library() {
    return file_holding(reinterpret_cast<const void *>(&Halide::get_host_target));
}

void lower_kernel(const Kernel &kernel, const std::filesystem::path &folder, bool with_stmt,
                  bool with_assembly) {
    const Problem &problem = kernel.problem;
    const std::vector<Plan> passes = passes_of(problem, kernel.plan);
    try {
        if (kernel.plan.is_autoscheduled()) {
            const std::string plugin =
                fmt::format("libautoschedule_{}.so", lowercase(kernel.plan.autoscheduler.name));
            Halide::load_plugin(halide_library().replace_filename(plugin));
            // Halide warns about the schedules that they write, which the user cannot change.
            std::cerr.rdbuf(nullptr);
        }
        for (size_t pass = 0; pass < passes.size(); ++pass) {
            const Target target = kernel_target(make_signature(problem, passes[pass]));
            const auto object = [&](std::string_view stem) {
                return Outputs{{OutputFileType::object, folder / fmt::format("{}{}.o", stem, pass)}};
            };
            Outputs outputs = object("compute");
            if (with_stmt && pass == 0) {
                outputs[OutputFileType::stmt] = folder / stmt_file;
            }
            if (with_assembly && pass == 0) {
                outputs[OutputFileType::assembly] = folder / assembly_file;
            }
            GeneratePipeline *generate = problem.is_pad()                 ? generate_gather
                                         : kernel.plan.is_autoscheduled() ? generate_textbook
                                                                          : generate_contraction;
            const Halide::Module module =
                generate(problem, passes[pass], target, kernel.compute_symbol(pass));
            module.compile(outputs);
            if (const Halide::AutoSchedulerResults *chosen = module.get_auto_scheduler_results()) {
                write_file(folder / autoschedule_file, chosen->schedule_source);
            }
            if (!problem.is_pad()) {
                generate_packing(problem, passes[pass], target, kernel.pack_symbol(pass))
                    .compile(object("pack"));
            }
        }
    } catch (const Halide::Error &error) {
        throw std::runtime_error(error.what());
    }
}

}  // namespace tilewright
