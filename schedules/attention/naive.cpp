// Attention straight from its definition.
//
//   parallel for matrix:
//     for query:
//       its scores, and their softmax
//       for channel: sum over the keys
#include "generators/attention.h"
#include "generators/sizes.h"
#include "schedules/attention/buffers.h"
#include "schedules/attention/pipelines.h"

namespace tilewright {

GeneratedPipeline generate_definition(const Attention &problem, const DefinitionPlan & /*plan*/,
                                      const PipelineRequest &request) {
    const AttentionBuffers buffers(problem, request);
    std::vector<Halide::Func> tensors;
    for (size_t tensor = 0; tensor < buffers.output(); ++tensor) {
        const Halide::Var column("column");
        const Halide::Var row("row");
        const Halide::Var matrix("matrix");
        tensors.emplace_back("matrices")(column, row, matrix) =
            buffers.read(tensor, buffers.origin(tensor, matrix), row, column);
    }
    AttentionStages stages = attention({tensors[0],
                                        tensors[1],
                                        tensors[2],
                                        {tensors.begin() + Attention::first_step_operand, tensors.end()}},
                                       problem);

    const Sizes shape = problem.output_sizes();
    const Halide::RDom r({{0, i32(shape.back())},
                          {0, i32(shape.rbegin()[1])},
                          {0, i32(product_of({shape.begin(), shape.end() - 2}))}},
                         "element");
    Halide::Func output =
        buffers.stored(stages.output(r.x, r.y, r.z), buffers.origin(buffers.output(), r.z), r.y, r.x);
    output.update().parallel(r.z);
    for (Halide::Func &stage : stages.of_row) {
        stage.compute_at(output, r.y);
    }
    return buffers.compile(output);
}

}  // namespace tilewright
