#include <optional>

#include "network/chains.h"
#include "network/passes.h"
#include "support/refusal.h"

namespace tilewright::network {
namespace {

bool is_cheap(const ChainStep &step) {
    return traits_of(step.function).sort == StepTraits::cheap;
}

// A convolution applies its input's steps each time that it stages an element, which where windows overlap is
// several times. In 16 bits it must round them too, and it forgoes dot products.
bool repays_fusing(const Graph &graph, const Convolution &problem, const Steps &steps) {
    const bool reads_once =
        std::ranges::all_of(std::span(problem.weight).subspan(2), [](int64_t taps) { return taps == 1; });
    return graph.precision.dtype.value_or(problem.dtype) == DataType::f32 &&
           (reads_once || std::ranges::all_of(steps, is_cheap));
}

// Up to this extent, f32 moves a coordinate by less than half of the distance between two outputs' ones.
constexpr int64_t most_rounded_repeats = 1 << 21;

// Whether a coordinate of this kind, at a scale of `factor`, reads the element i / factor.
bool rounds_to_repeats(const RoundedCoordinate &rounded, int64_t factor) {
    using enum RoundedCoordinate::Rule;
    const bool floors = rounded.rounding == RoundedCoordinate::floor;
    switch (rounded.rule) {
    case asymmetric:
    case tf_half_pixel_for_nn:
    case centred_product: return floors;
    case product:  // A reciprocal that is rounded down may take a multiple of the factor below its element.
        return floors && double{1 / static_cast<float>(factor)} * static_cast<double>(factor) >= 1;
    case half_pixel:
    case pytorch_half_pixel:
    case half_pixel_symmetric:
        return rounded.rounding >= RoundedCoordinate::round_prefer_floor &&
               static_cast<float>(factor) * RoundedCoordinate::tie_width < 0.1F;
    default: return false;
    }
}

// The factor for each spatial axis, if the node does nothing but repeat each element.
struct Upsampling {
    Shape factors;
    Size holds = 1;  // It does so at the sizes for which this is true.
};

std::optional<Upsampling> upsampling_of(const Graph &graph, const Node &node) {
    const auto &resample = std::get<op::Kernel>(node.operation);
    if (node.rank() < 3) {
        return std::nullopt;
    }
    Upsampling found;
    for (const AxisReading &reading : node.problem<Elementwise>()->readings()) {
        const SizedAxisMap &map = reading.map;
        const size_t axis = found.factors.size();
        const Size input = graph[node.inputs[0]].shape[axis];
        const Size output = node.shape[axis];
        const int64_t factor = graph.unknowns.typical(output) / graph.unknowns.typical(input);
        const Size scale = resample.in_network(map.scale);
        const Size divisor = resample.in_network(map.divisor);
        bool repeats = map.kind == MapKind::nearest && same(input * factor, output);
        if (map.rounded) {
            const bool divides = map.rounded->rule < RoundedCoordinate::product;
            const Size widest = greater(output, greater(scale, divisor));
            // A lone run-time axis, such as a sound's, may well be too long.
            repeats = repeats && rounds_to_repeats(*map.rounded, factor) &&
                      (output.is_known() || node.rank() > 3) &&
                      (divides ? same(scale, divisor * factor) : same(scale * factor, divisor));
            found.holds = found.holds * at_most(widest, most_rounded_repeats);
        } else {
            repeats = repeats && scale.is_known() && map.offset.is_known() && same(scale * factor, divisor) &&
                      map.offset >= 0 && map.offset < scale;
        }
        if ((map.kind != MapKind::same && !repeats) || (axis < 2 && factor != 1)) {
            return std::nullopt;
        }
        found.factors.push_back(factor);
    }
    found.factors.erase(found.factors.begin(), found.factors.begin() + 2);
    return graph.unknowns.typical(found.holds) != 0 ? std::optional(found) : std::nullopt;
}

// The convolution `reader`, changed to do the work of the chain or the upsampling that is its input.
std::optional<Node> with_input_fused(const Graph &graph, Node reader, Id input) {
    auto *convolution = &std::get<op::Kernel>(reader.operation);
    const Node &producer = graph[input];
    const Node &source = graph[producer.inputs[0]];
    if (reader.inputs[0] != input || std::ranges::count(reader.reads(), input) > 1 ||
        source.type != producer.type) {
        return std::nullopt;
    }
    auto &problem = convolution->problem.get<Convolution>();
    if (producer.is_resampling()) {
        const std::optional<Upsampling> upsampling = upsampling_of(graph, producer);
        if (!upsampling || !problem.fusion.upsampling.empty()) {
            return std::nullopt;
        }
        problem.fusion.upsampling = upsampling->factors;
        convolution->set(problem.input, source.shape, graph.unknowns);
    } else if (!same(source.shape, producer.shape)) {
        return std::nullopt;
    }
    if (!producer.steps.empty()) {
        if (!convolution->input_steps.empty() || !repays_fusing(graph, problem, producer.steps)) {
            return std::nullopt;
        }
        convolution->input_steps = producer.steps;
    }
    reader.inputs[0] = producer.inputs[0];

    Convolution whole = problem;
    whole.fusion.chain = fused_chain_of(graph, reader.steps, reader.shape);
    const Chain &chain = whole.fusion.input_chain = chain_of(graph, convolution->input_steps, source.shape);
    const auto is_per_channel = [](const StepOperand &operand) {
        return operand.kind < StepOperand::full && is_floating(operand.type);
    };
    return std::ranges::all_of(chain.operands, is_per_channel) && is_accepted([&] { validate_layer(whole); })
               ? std::optional(reader)
               : std::nullopt;
}

}  // namespace

// A tensor is spared only if all of its readers can do without it.
void fuse_inputs(Graph &graph) {
    std::vector<std::set<Id>> readers = graph.readers();
    for (Id id = graph.size() - 1; id >= 0; --id) {
        if (!(graph[id].is<op::Elementwise>() || graph[id].is_resampling()) ||
            readers[id].contains(Graph::caller)) {
            continue;
        }
        std::map<Id, Node> changed;
        for (const Id reader : readers[id]) {
            if (!graph[reader].is_forward_convolution()) {
                break;
            }
            if (std::optional<Node> node = with_input_fused(graph, graph[reader], id)) {
                changed.emplace(reader, std::move(*node));
            }
        }
        if (changed.size() < readers[id].size()) {
            continue;
        }
        if (const auto upsampling =
                graph[id].is_resampling() ? upsampling_of(graph, graph[id]) : std::nullopt) {
            std::ignore = graph.unknowns.require(upsampling->holds, "TW_TOO_LARGE");
        }
        for (const Id read : graph[id].reads()) {
            readers[read].erase(id);
            readers[read].insert(readers[id].begin(), readers[id].end());
        }
        for (auto &[reader, node] : changed) {
            graph[reader] = std::move(node);
        }
    }
    graph.tidy();
}

}  // namespace tilewright::network
