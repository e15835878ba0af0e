#include "compiler/lowering.h"

#include <map>
#include <stdexcept>

#include <Halide.h>

#include "generators/kernel_generator.h"

namespace tilewright {
namespace {

using Halide::OutputFileType;
using Halide::Target;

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
    const Target target = kernel_target(make_signature(kernel.problem, kernel.plan));
    std::map<OutputFileType, std::string> outputs = {{OutputFileType::object, folder / compute_object_file}};
    if (with_stmt) {
        outputs[OutputFileType::stmt] = folder / stmt_file;
    }
    if (with_assembly) {
        outputs[OutputFileType::assembly] = folder / assembly_file;
    }
    try {
        GeneratePipeline *generate = kernel.problem.is_pad() ? generate_gather : generate_contraction;
        generate(kernel.problem, kernel.plan, target, kernel.compute_symbol()).compile(outputs);
        if (!kernel.problem.is_pad()) {
            generate_packing(kernel.problem, kernel.plan, target, kernel.pack_symbol())
                .compile({{OutputFileType::object, folder / pack_object_file}});
        }
    } catch (const Halide::Error &error) {
        throw std::runtime_error(error.what());
    }
}

}  // namespace tilewright
