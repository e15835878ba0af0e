// Weighs the filters of an exact Winograd kernel as they are packed, and rejects the layer if one is too
// heavy for its transform. schedules/tiling/plan/exact_winograd.h says what a filter's load is.
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/weight_reader.h"
#include "schedules/tiling/plan/exact_winograd.h"

namespace tilewright {
namespace {

class FilterLoadsGenerator : public KernelGenerator<FilterLoadsGenerator> {
public:
    void generate() {
        using Halide::Expr;
        const Contraction direct = make_contraction(problem_);
        const Halide::Var filter("filter");
        const Expr results = i32(direct.result_channels);

        // A filter's taps lie together, so one index can run through all of them.
        const Halide::RDom r(0, i32(direct.depth.kernel * direct.height.kernel * direct.width.kernel), 0,
                             i32(direct.source_channels), "weight");
        const Expr offset = weight_offset(problem_, {filter / results, filter % results, r.y}, {0, 0, r.x});
        const Expr weight = cast<int64_t>(Halide::reinterpret<int32_t>(
            read_centred_weight(problem_, in("weight")(offset), in_if_any("weight_zero_point"), filter)));
        Halide::Func loads("loads");
        loads(filter) = {cast<int64_t>(0), cast<int64_t>(0)};
        loads(filter) = {loads(filter)[0] + max(weight, 0), loads(filter)[1] - min(weight, 0)};

        const Halide::RDom each(0, i32(direct.groups * direct.result_channels), "each");
        const Expr most = Expr(WinogradScale(make_contraction(problem_, plan_)).most_load());
        out("rejected")(Halide::Var()) =
            select(maximum(max(loads(each)[0], loads(each)[1])) > most, 1.0F, 0.0F);
        bound({"weight", "rejected"});
    }
};

}  // namespace

GeneratedPipeline generate_filter_loads(const Convolution &problem, const ConvolutionPlan &plan,
                                        const PipelineRequest &request) {
    return FilterLoadsGenerator::build(problem, plan, request);
}

}  // namespace tilewright
