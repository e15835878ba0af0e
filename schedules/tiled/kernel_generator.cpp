#include "schedules/tiled/kernel_generator.h"

#include "schedules/passes/keep_uneven_shuffles.h"
#include "schedules/passes/mask_before_scaling.h"
#include "schedules/passes/multiply_by_element.h"

namespace tilewright {

GeneratedPipeline compile_pipeline(Halide::Pipeline pipeline, std::vector<Halide::Argument> arguments,
                                   const PipelineRequest &request) {
    if (request.target.arch == Halide::Target::ARM) {
        add_multiply_by_element_pass(pipeline);
        add_mask_before_scaling_pass(pipeline);
        add_keep_uneven_shuffles_pass(pipeline);
    }
    Sizes sizes;
    for (const auto &[size, parameter] : take_size_parameters()) {
        arguments.push_back(parameter);
        sizes.push_back(size);
    }
    return {pipeline.compile_to_module(arguments, request.name, request.target,
                                       Halide::LinkageType::ExternalPlusArgv),
            sizes, ""};
}

}  // namespace tilewright
