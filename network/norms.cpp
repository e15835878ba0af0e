#include <cmath>

#include "network/nodes.h"
#include "network/passes.h"
#include "network/quantisers.h"

namespace tilewright::network {
namespace {

// Two statistics that lie one after the other along axis 0 take one buffer, and one copy can move both.
std::pair<Id, Id> halves(Builder &build, Id both, Size extent) {
    return {build.slice(both, 0, 0, extent), build.slice(both, 0, extent, extent)};
}

// A convolution takes only one set of moments, and only of known groups.
bool takes_moments(const Graph &graph, Id x, const op::Norm &norm) {
    return graph[x].is_forward_convolution() && !graph[x].is_quantised_convolution() &&
           !graph[x].problem<Convolution>()->fusion.moments && norm.groups.is_known() &&
           graph[x].shape[1].is_known() && std::isfinite(norm.epsilon) && norm.epsilon >= 0;
}

// Gives the moments for each image and channel, which is how a convolution's steps can read them.
Id group_moments(Graph &graph, Builder &build, Id x, const Sizes &shape, const op::Norm &norm) {
    Sizes per_channel = {canonical(shape[0] * 2), shape[1]};
    per_channel.resize(shape.size(), 1);
    if (takes_moments(graph, x, norm)) {
        graph[x].problem<Convolution>()->fusion.moments = {norm.groups, norm.epsilon};
        return build.reshape(build.second_result(x), per_channel);
    }
    const Size members = shape[1] / norm.groups;
    const Id grouped =
        build.reshape(x, {shape[0], norm.groups, members, product_of({shape.begin() + 2, shape.end()})});
    const Id moments = build.concat(build.reduce(grouped, Reduce::moments, {2, 3}, norm.epsilon), 0);

    return build.reshape(build.expand(moments, {shape[0] * 2, norm.groups, members, 1}), per_channel);
}

Id spelled_out(Graph &graph, Builder &build, Id x, const Sizes &shape, const op::Norm &norm) {
    using enum StepFunction;
    if (norm.kind == op::Norm::rms) {
        return build.apply(mul, {x, build.reduce(x, Reduce::inverse_rms, norm.axes, norm.epsilon).front()});
    }
    const bool is_softmax = norm.kind == op::Norm::softmax || norm.kind == op::Norm::log_softmax;
    const Id both = norm.kind == op::Norm::group
                        ? group_moments(graph, build, x, shape, norm)
                        : build.concat(build.reduce(x, is_softmax ? Reduce::softmax : Reduce::moments,
                                                    norm.axes, norm.epsilon),
                                       0);
    const auto [centre, scale] =
        halves(build, both, std::ranges::count(norm.axes, 0) > 0 ? Size(1) : shape[0]);
    // `normalise_bytes` may have given the norm bytes to read.
    const Id centred =
        build.apply(sub, {is_byte_integer(graph[x].type) ? build.cast(x, DataType::f32) : x, centre});
    switch (norm.kind) {
    case op::Norm::softmax: return build.apply(div, {build.apply(exp, {centred}), scale});
    case op::Norm::log_softmax: return build.apply(sub, {centred, build.apply(log, {scale})});
    default: return build.apply(mul, {centred, scale});
    }
}

}  // namespace

// A norm that subtracts the mean undoes any zero point, and any scale but for its epsilon.
void normalise_bytes(Graph &graph) {
    for (Node &node : graph.nodes) {
        auto *norm = node.as<op::Norm>();
        const bool centres =
            norm != nullptr && (norm->kind == op::Norm::layer || norm->kind == op::Norm::group);
        const std::optional<Quantiser> input = centres ? dequantiser_of(graph, node.inputs[0]) : std::nullopt;
        if (!input || !input->is_per_tensor || !input->sound_scale) {
            continue;
        }
        const auto epsilon = static_cast<float>(norm->epsilon / *input->sound_scale / *input->sound_scale);
        if (std::isnormal(epsilon)) {
            norm->epsilon = epsilon;
            node.inputs[0] = input->source;
        }
    }
    graph.tidy();
}

void spell_out_norms(Graph &graph) {
    graph.rewrite([&](Id id) {
        const Node &node = graph[id];
        const auto *norm = node.as<op::Norm>();
        Builder build(graph, node.name);
        return norm != nullptr ? spelled_out(graph, build, node.inputs[0], node.shape, *norm) : id;
    });
}

}  // namespace tilewright::network
