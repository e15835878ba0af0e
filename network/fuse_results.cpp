#include <optional>

#include "network/chains.h"
#include "network/passes.h"
#include "problem/nan_flow.h"

namespace tilewright::network {
namespace {

// One node that does the work of `producer` and then that of the chain `consumer`, which reads it.
Node joined(const Graph &graph, Id producer, const Node &consumer) {
    Node node = graph[producer];
    const int length = static_cast<int>(node.steps.size());
    const auto argument_for = [&](Id id) {
        return id == producer ? StepArgument{StepArgument::value, length}
               : node.is<op::Elementwise>() && id == node.inputs[0] ? StepArgument{StepArgument::value, 0}
                                                                    : StepArgument{StepArgument::operand, id};
    };
    for (ChainStep step : consumer.steps) {
        for (StepArgument &argument : step.arguments) {
            if (argument.kind == StepArgument::operand) {
                argument = argument_for(argument.index);
            } else if (argument.kind == StepArgument::value) {
                argument = argument.index == 0 ? argument_for(consumer.inputs[0])
                                               : StepArgument{StepArgument::value, length + argument.index};
            }
        }
        node.steps.push_back(step);
    }
    node.name = node.is<op::Elementwise>() ? consumer.name : node.name;
    node.type = consumer.type;
    if (node.is_quantised_convolution()) {
        node.problem<Convolution>()->fusion.output_type = node.type;
    }
    return node;
}

std::optional<Activation> activation_of(const ChainStep &step) {
    const bool has_slope = step.arguments.size() == 2 && step.arguments[1].kind == StepArgument::number;
    switch (step.function) {
    case StepFunction::relu: return Activation::relu;
    case StepFunction::relu6: return Activation::relu6;
    case StepFunction::silu: return Activation::silu;
    case StepFunction::leaky_relu: return has_slope ? std::optional(Activation::leaky_relu) : std::nullopt;
    default: return std::nullopt;
    }
}

// Whether a kernel can do all that the node asks. For a convolution, the problem's validator is the judge.
bool is_one_kernel(const Graph &graph, const Node &node) {
    if (node.steps.size() > most_steps || operands_of(node.steps).size() > most_step_operands) {
        return false;
    }
    if (!node.is_forward_convolution()) {
        return true;
    }
    const auto &convolution = std::get<op::Kernel>(node.operation);
    auto problem = convolution.problem.get<Convolution>();
    problem.fusion.input_chain = fused_chain_of(graph, convolution.input_steps, graph[node.inputs[0]].shape);
    const Chain &chain = problem.fusion.chain = chain_of(graph, node.steps, node.shape);
    const auto is_plain = [&](const StepOperand &operand) {
        return operand.kind != StepOperand::strided &&
               (is_floating(operand.type) || (problem.is_quantised() && is_byte_integer(operand.type)));
    };
    // Steps that lose NaN would rule out Winograd, which gains more than fusing them does. In integers it
    // needs no guard.
    const bool suits = problem.is_quantised() ? node.type == DataType::f32 || is_byte_integer(node.type)
                                              : node.type == problem.dtype && keeps_nan(chain);
    return suits && std::ranges::all_of(chain.operands, is_plain) &&
           is_accepted([&] { validate_layer(problem); });
}

class Fuser {
public:
    explicit Fuser(Graph &graph) : graph_(graph), readers_(graph.readers()) {}

    // Gives each chain, from the last, to `merge` with each tensor that only it reads, the latest first, for
    // as long as that yields a node to take the chain's place.
    template <typename Merge>
    void merge_producers(const Merge &merge) {
        for (Id id = graph_.size() - 1; id >= 0; --id) {
            while (graph_[id].is<op::Elementwise>() && !readers_[id].empty() && merge_one(id, merge)) {
            }
        }
        graph_.tidy();
    }

private:
    template <typename Merge>
    bool merge_one(Id id, const Merge &merge) {
        const std::vector<Id> reads = graph_[id].reads();
        for (const Id producer : std::set<Id, std::greater<>>(reads.begin(), reads.end())) {
            const bool is_private =
                readers_[producer].size() == 1 && same(graph_[producer].shape, graph_[id].shape);
            const std::optional<Node> node = is_private ? merge(producer, graph_[id]) : std::nullopt;
            if (node && is_one_kernel(graph_, *node)) {
                for (const Id read : graph_[producer].reads()) {
                    readers_[read].erase(producer);
                    readers_[read].insert(id);
                }
                readers_[producer].clear();
                graph_[id] = *node;
                return true;
            }
        }
        return false;
    }

    Graph &graph_;
    std::vector<std::set<Id>> readers_;
};

void fuse_activations(Graph &graph) {
    Fuser(graph).merge_producers([&](Id producer, const Node &consumer) -> std::optional<Node> {
        Node node = graph[producer];
        auto *convolution = node.problem<Convolution>();
        const auto activation = consumer.steps.size() == 1 ? activation_of(consumer.steps[0]) : std::nullopt;
        if (!node.is_forward_convolution() || !activation || !node.steps.empty() ||
            convolution->activation != Activation::none || consumer.inputs[0] != producer ||
            consumer.steps[0].arguments[0].kind != StepArgument::value) {
            return std::nullopt;
        }
        convolution->activation = *activation;
        convolution->slope = static_cast<float>(consumer.steps[0].arguments.back().constant);
        return node;
    });
}

void append_chains(Graph &graph, bool (*takes_them)(const Node &)) {
    Fuser(graph).merge_producers([&](Id producer, const Node &consumer) {
        return takes_them(graph[producer]) ? std::optional(joined(graph, producer, consumer)) : std::nullopt;
    });
}

bool takes_steps(const Node &node) {
    return node.is_forward_convolution() || node.is_resampling();
}

// A chain broadcasts by itself, and an expanded operand would hide its kind.
void read_through_expansions(Graph &graph) {
    for (Node &node : graph.nodes) {
        if (node.is<op::Elementwise>()) {
            node.change_reads([&](Id id) { return graph[id].is<op::Expand>() ? graph[id].inputs[0] : id; });
        }
    }
    graph.tidy();
}

}  // namespace

void fuse_results(Graph &graph) {
    read_through_expansions(graph);
    fuse_activations(graph);
    append_chains(graph,
                  [](const Node &node) { return node.is<op::Elementwise>() && !is_byte_integer(node.type); });
    append_chains(graph, takes_steps);
}

void fuse_across_bytes(Graph &graph) {
    append_chains(graph, [](const Node &node) { return node.is<op::Elementwise>(); });
    append_chains(graph, takes_steps);
}

}  // namespace tilewright::network
