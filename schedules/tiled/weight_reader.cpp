#include "schedules/tiled/weight_reader.h"

#include "generators/elements.h"
#include "generators/quantisation.h"

namespace tilewright {

using Halide::Expr;

// The weight's first axis counts the channels of all groups, and its second those of one group.
Expr weight_offset(const Convolution &problem, const WeightChannels &channels, const SpatialIndex &tap) {
    const Contraction direct = make_contraction(problem);
    const auto &[group, result, source] = channels;
    const bool forward = problem.kind == Convolution::forward;
    return element_at(weight_layout(problem),
                      forward ? group * i32(direct.result_channels) + result
                              : group * i32(direct.source_channels) + source,
                      forward ? source : result, tap[0], tap[1], tap[2])
        .front();
}

Expr read_centred_weight(const Convolution &problem, const Expr &stored, const Halide::Func &zero_points,
                         const Expr &output_channel) {
    const Halide::Type type = integer_type(problem.weight_type());
    ZeroPoints typed;
    if (zero_points.defined()) {
        const Halide::Var channel;
        typed.weight(channel) = reinterpret(type, zero_points(channel));
    }
    return centred_weight(problem, reinterpret(type, stored), typed, output_channel);
}

}  // namespace tilewright
