// Finds attention where a model spells it out: a product, any steps, a softmax, and another product.
#include <cmath>
#include <optional>

#include "network/nodes.h"
#include "network/passes.h"

namespace tilewright::network {
namespace {

Sizes batch_of(const Sizes &shape) {
    return {shape.begin(), shape.end() - std::min<ptrdiff_t>(2, std::ssize(shape))};
}

// The shape's matrices, in another batch.
Sizes in_batch(Sizes batch, const Sizes &shape) {
    const Sizes matrices = at_rank(shape, 2);
    batch.insert(batch.end(), matrices.end() - 2, matrices.end());
    return batch;
}

Shape matrix_transposition(int64_t rank) {
    Shape order = natural_order(rank);
    std::swap(order[rank - 2], order[rank - 1]);
    return order;
}

// A tensor that is multiplied or divided by one number.
struct Scaling {
    Id tensor = 0;
    double factor = 1;
    bool is_weight = false;
};

// One factor of the first product: the matrices of `source`, perhaps transposed, times some numbers.
struct Factor {
    Id source = 0;
    bool is_transposed = false;
    std::vector<Scaling> scalings = {};
};

class AttentionFinder {
public:
    AttentionFinder(Graph &graph, const std::vector<std::set<Id>> &readers, Id id)
        : graph_(graph), readers_(readers), id_(id), build_(graph, graph[id].name) {}

    // Gives a tensor that equals the node's, if the node is the second product. Some models compute the
    // transpose of that, from the transposes of its factors.
    std::optional<Id> find() {
        const Node &node = graph_[id_];
        if (!node.is<op::Matmul>()) {
            return std::nullopt;
        }
        const Id left = node.inputs[0];
        const Id right = node.inputs[1];
        if (follows_weights(left, id_)) {
            return build_.reshape(attended(right), node.shape);
        }
        if (transposes_matrices(right) && is_read_only_by(right, id_) &&
            follows_weights(graph_[right].inputs[0], right)) {
            Sizes shape = node.shape;
            std::swap(shape.rbegin()[0], shape.rbegin()[1]);
            return transposed(build_.reshape(attended(transposed(left)), shape));
        }
        return std::nullopt;
    }

private:
    // Scores that anything else reads must be stored anyway.
    bool is_read_only_by(Id id, Id reader) const {
        return id < std::ssize(readers_) && readers_[id] == std::set{reader};
    }

    bool transposes_matrices(Id id) const {
        const auto *transpose = graph_[id].as<op::Transpose>();
        return transpose != nullptr && transpose->order == matrix_transposition(graph_[id].rank());
    }

    // Whether the node only changes the axes of the batch, as in folding the heads into it.
    bool rebatches(Id id) const {
        const Node &node = graph_[id];
        return node.is<op::Reshape>() && node.rank() >= 2 && graph_[node.inputs[0]].rank() >= 2 &&
               same(in_batch({}, node.shape), in_batch({}, graph_[node.inputs[0]].shape));
    }

    const ChainStep *only_step(Id id, StepFunction function) const {
        const Node &node = graph_[id];
        return node.is<op::Elementwise>() && node.steps.size() == 1 && node.steps[0].function == function
                   ? &node.steps.front()
                   : nullptr;
    }

    Id tensor_of(Id id, const StepArgument &argument) const {
        return argument.kind == StepArgument::value     ? graph_[id].inputs[0]
               : argument.kind == StepArgument::operand ? argument.index
                                                        : Graph::caller;
    }

    // Exporters store numbers as weights of one element.
    std::optional<double> number_of(Id id, const StepArgument &argument) const {
        if (argument.kind == StepArgument::number) {
            return argument.constant;
        }
        return graph_.lone_value(tensor_of(id, argument));
    }

    // The x of where(is_nan(x), 0, x).
    std::optional<Id> cleared_of_nan(Id id) const {
        const ChainStep *where = only_step(id, StepFunction::where);
        if (where == nullptr || number_of(id, where->arguments[1]) != 0.0) {
            return std::nullopt;
        }
        const Id test = tensor_of(id, where->arguments[0]);
        const Id x = tensor_of(id, where->arguments[2]);
        const bool fits = x != Graph::caller && test != Graph::caller && is_read_only_by(test, id) &&
                          only_step(test, StepFunction::is_nan) != nullptr && graph_[test].inputs[0] == x &&
                          x < std::ssize(readers_) && readers_[x] == std::set{id, test} &&
                          same(graph_[x].shape, graph_[id].shape);
        return fits ? std::optional(x) : std::nullopt;
    }

    // Follows the weights back through their softmax, to the first product.
    bool follows_weights(Id id, Id reader) {
        const Node &weights = graph_[id];
        weights_batch_ = batch_of(weights.shape);
        while (is_read_only_by(id, reader) && rebatches(id)) {
            reader = std::exchange(id, graph_[id].inputs[0]);
        }
        if (!is_read_only_by(id, reader) || !same(batch_of(graph_[id_].shape), weights_batch_)) {
            return false;
        }
        const std::optional<Id> cleared = cleared_of_nan(id);
        zero_rows_ = cleared ? Attention::nan : Attention::none;
        id = cleared.value_or(id);
        const auto *norm = graph_[id].as<op::Norm>();
        path_.clear();
        return norm != nullptr && norm->kind == op::Norm::softmax &&
               norm->axes == Shape{graph_[id].rank() - 1} && follows_scores(graph_[id].inputs[0], id, 0, 0);
    }

    // If this succeeds, `path_` leads from the first product to the node. The counts are of the nodes and the
    // operands after it.
    bool follows_scores(Id id, Id reader, size_t later_nodes, size_t later_operands) {
        const Node &node = graph_[id];
        const size_t operands = later_operands + operands_of(node.steps).size();
        if (!is_read_only_by(id, reader) || later_nodes > most_steps || operands > most_step_operands) {
            return false;
        }
        const auto leads_on = [&](Id read) {
            return (rebatches(id) || same(graph_[read].shape, node.shape)) &&
                   follows_scores(read, id, later_nodes + 1, operands);
        };
        // With no channels, the scores would not be empty, though the kernel would be skipped.
        const bool is_found =
            node.is<op::Matmul>()
                ? graph_.unknowns.stage(graph_[node.inputs[0]].shape.back()) == 0
                : (rebatches(id) || (node.is<op::Elementwise>() && node.steps.size() <= 1)) &&
                      std::ranges::any_of(node.reads(), leads_on);
        if (is_found) {
            path_.push_back(id);
        }
        return is_found;
    }

    // Only a modest factor can move without changing what overflows.
    std::optional<Scaling> scaling_of(Id id) const {
        constexpr double widest = 1024;
        const ChainStep *product = only_step(id, StepFunction::mul);
        const ChainStep *step = product != nullptr ? product : only_step(id, StepFunction::div);
        for (int i = 1; step != nullptr && i >= (product != nullptr ? 0 : 1); --i) {
            const double number = number_of(id, step->arguments[i]).value_or(0);
            const Id tensor = tensor_of(id, step->arguments[1 - i]);
            if (number >= 1 / widest && number <= widest && tensor != Graph::caller &&
                graph_[tensor].is_like(graph_[id])) {
                return Scaling{tensor, product != nullptr ? number : 1 / number,
                               step->arguments[i].kind != StepArgument::number};
            }
        }
        return std::nullopt;
    }

    Factor factor_of(Id id, bool takes_scalings) const {
        constexpr size_t most_scalings = 2;
        for (Factor factor = {id};;) {
            const std::optional<Scaling> scaling = scaling_of(factor.source);
            if (scaling && takes_scalings && factor.scalings.size() < most_scalings) {
                factor.source = factor.scalings.emplace_back(*scaling).tensor;
            } else if (rebatches(factor.source) || transposes_matrices(factor.source)) {
                factor.is_transposed ^= transposes_matrices(factor.source);
                factor.source = graph_[factor.source].inputs[0];
            } else {
                return factor;
            }
        }
    }

    // A weight may be trained again, so the problem takes one in only as part of a usual scale.
    std::optional<float> common_scale() const {
        const Node &product = graph_[path_.front()];
        std::vector<Scaling> all = factor_of(product.inputs[0], true).scalings;
        std::ranges::copy(factor_of(product.inputs[1], true).scalings, std::back_inserter(all));
        if (const std::optional<Scaling> scaling = scaling_of_scores()) {
            all.push_back(*scaling);
        }
        double scale = 1;
        for (const Scaling &scaling : all) {
            scale *= scaling.factor;
        }
        const Size channels = graph_[product.inputs[0]].shape.back();
        const auto is_near = [&](double usual) { return std::abs(scale / usual - 1) < 1e-6; };
        const bool is_usual =
            is_near(1) || (channels.is_known() && is_near(1 / std::sqrt(static_cast<double>(channels))));
        return is_usual || std::ranges::none_of(all, &Scaling::is_weight)
                   ? std::optional(static_cast<float>(scale))
                   : std::nullopt;
    }

    std::vector<Id>::const_iterator first_step() const {
        return std::ranges::find_if(path_, [&](Id id) { return graph_[id].is<op::Elementwise>(); });
    }
    std::optional<Scaling> scaling_of_scores() const {
        return first_step() != path_.end() ? scaling_of(*first_step()) : std::nullopt;
    }

    Id transposed(Id x) { return build_.transpose(x, matrix_transposition(graph_[x].rank())); }

    // Gives `x`, which broadcasts to the batch `from`, the axes of the op's batch.
    Id rebatched(Id x, const Sizes &from) {
        const Sizes shape = graph_[x].shape;
        if (same(from, batch_) || product_of(batch_of(shape)).is(1)) {
            const Sizes own = same(from, batch_) ? batch_of(shape) : Sizes{};
            return build_.reshape(x, in_batch(at_rank(own, std::ssize(batch_)), shape));
        }
        return build_.reshape(build_.expand(x, in_batch(from, shape)), in_batch(batch_, shape));
    }

    // Gives the matrices of a product's input, without its scalings if the problem has taken those.
    Id matrices_of(Id x, bool transposes, const Sizes &from, bool takes_scalings) {
        const Factor factor = factor_of(x, takes_scalings);
        const Id source = factor.is_transposed != transposes ? transposed(factor.source) : factor.source;
        return rebatched(build_.reshape(source, in_batch(batch_of(graph_[x].shape), graph_[source].shape)),
                         from);
    }

    // Where heads are repeated for groups of queries, this gives them as they were.
    Id without_repeats(Id x) {
        const Node &node = graph_[x];
        const Node &repeated = graph_[rebatches(x) ? node.inputs[0] : x];
        if (!repeated.is<op::Expand>() || node.rank() < 3 || repeated.rank() != node.rank() + 1) {
            return x;
        }
        const int64_t heads = node.rank() - 3;
        Sizes once = repeated.shape;
        once[heads + 1] = 1;
        Sizes shape = node.shape;
        shape[heads] = once[heads];
        const bool fits =
            same(graph_[repeated.inputs[0]].shape, once) &&
            same(Sizes(once.begin(), once.begin() + heads), Sizes(shape.begin(), shape.begin() + heads));
        return fits ? build_.reshape(repeated.inputs[0], shape) : x;
    }

    // Gives a tensor that broadcasts to `x`. Models expand a mask of the keys over all the queries, and only
    // then turn it into numbers.
    Id unexpanded(Id x, int depth = 8) {
        if (graph_[x].is<op::Expand>()) {
            return unexpanded(graph_[x].inputs[0], depth);
        }
        if (!graph_[x].is<op::Elementwise, op::Cast>() || depth == 0) {
            return x;
        }
        Node node = graph_[x];
        node.change_reads([&](Id read) { return unexpanded(read, depth - 1); });
        for (int64_t axis = 0; axis < node.rank(); ++axis) {
            const auto varies = [&](Id read) {
                return !at_rank(graph_[read].shape, node.rank())[axis].is(1);
            };
            node.shape[axis] = std::ranges::any_of(node.reads(), varies) ? node.shape[axis] : Size(1);
        }
        return same(node.shape, graph_[x].shape) ? x : graph_.add(node);
    }

    Steps score_steps(bool has_lost_scaling) {
        Steps steps;
        for (auto at = path_.cbegin() + 1; at != path_.cend(); ++at) {
            const Node &node = graph_[*at];
            if (node.steps.empty() || (has_lost_scaling && at == first_step())) {
                continue;
            }
            ChainStep step = node.steps.front();
            for (StepArgument &argument : step.arguments) {
                if (const Id tensor = tensor_of(*at, argument); tensor == *(at - 1)) {
                    argument = {StepArgument::value, static_cast<int>(steps.size())};
                } else if (tensor != Graph::caller) {
                    argument = {StepArgument::operand, rebatched(unexpanded(tensor), batch_of(node.shape))};
                }
            }
            steps.push_back(step);
        }
        return steps;
    }

    // The op takes the batch with the most axes, since heads that were folded into it can seldom lie so.
    Id attended(Id value) {
        const Node &product = graph_[path_.front()];
        const Sizes product_batch = batch_of(product.shape);
        const std::optional<float> scale = common_scale();
        std::vector<Id> batched = path_;
        batched.push_back(factor_of(product.inputs[0], scale.has_value()).source);
        batch_ = weights_batch_;
        for (const Id id : batched) {
            const Sizes batch = batch_of(graph_[id].shape);
            batch_ =
                batch.size() > batch_.size() && same(product_of(batch), product_of(batch_)) ? batch : batch_;
        }

        const Id query = matrices_of(product.inputs[0], false, product_batch, scale.has_value());
        const Id key = matrices_of(product.inputs[1], true, product_batch, scale.has_value());
        Attention problem;
        problem.scale = scale.value_or(1);
        problem.zero_rows = zero_rows_;
        return build_.attention(
            problem,
            {build_.expand(query, in_batch(batch_, graph_[query].shape)), without_repeats(key),
             without_repeats(matrices_of(value, false, weights_batch_, false))},
            score_steps(scale && scaling_of_scores()));
    }

    Graph &graph_;
    const std::vector<std::set<Id>> &readers_;
    Id id_;
    Builder build_;

    std::vector<Id> path_;  // From the first product to the softmax's input.
    Attention::ZeroRows zero_rows_ = Attention::none;
    Sizes weights_batch_;  // As the second product sees it.
    Sizes batch_;          // As the op sees it.
};

}  // namespace

void find_attention(Graph &graph) {
    const std::vector<std::set<Id>> readers = graph.readers();
    graph.rewrite([&](Id id) {
        return refusing_at(graph[id].name,
                           [&] { return AttentionFinder(graph, readers, id).find().value_or(id); });
    });
    simplify(graph);
}

}  // namespace tilewright::network
