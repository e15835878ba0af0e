#include "schedules/tiled/kernel_generator.h"

namespace tilewright {

GeneratedPipeline compile_pipeline(Halide::Pipeline pipeline, std::vector<Halide::Argument> arguments,
                                   const PipelineRequest &request) {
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
