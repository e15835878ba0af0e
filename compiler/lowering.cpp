#include "compiler/lowering.h"

#include <map>
#include <stdexcept>

#include <Halide.h>

#include "generators/kernel_generator.h"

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

void lower_kernel(const Kernel &kernel, const std::filesystem::path &folder, bool with_stmt,
                  bool with_assembly) {
    const Problem &problem = kernel.problem;
    const std::vector<Plan> passes = kernel.passes();
    try {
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
            GeneratePipeline *generate = problem.is_pad() ? generate_gather : generate_contraction;
            generate(problem, passes[pass], target, kernel.compute_symbol(pass)).compile(outputs);
            if (!problem.is_pad()) {
                generate_packing(problem, passes[pass], target, kernel.pack_symbol(pass)).compile(object("pack"));
            }
        }
    } catch (const Halide::Error &error) {
        throw std::runtime_error(error.what());
    }
}

}  // namespace tilewright
