#include <cmath>
#include <numbers>
#include <optional>

#include "network/nodes.h"
#include "network/passes.h"
#include "network/quantisers.h"

namespace tilewright::network {
namespace {

using Found = std::optional<Id>;

// An argument of a step: a tensor, or else a number. A scalar weight counts as a number.
struct Term {
    Found tensor;
    float number = 0;

    bool is_near(double value) const { return !tensor && std::abs(number - value) <= 2e-7 * std::abs(value); }
};

// Each pattern gives a tensor that equals the node's, if the node is the last of that pattern.
class Patterns {
public:
    Patterns(Graph &graph, Id id) : graph_(graph), id_(id), build_(graph, graph[id].name) {}

    Found relu6() {
        const std::vector<Term> terms = arguments(id_, StepFunction::clamp);
        const bool fits = !terms.empty() && terms[1].is_near(0) && terms[2].is_near(6);
        return fits ? applied(StepFunction::relu6, terms[0].tensor) : std::nullopt;
    }

    // x to the power of 2, which a kernel does far faster if it knows the exponent.
    Found square() {
        const std::vector<Term> terms = arguments(id_, StepFunction::pow);
        const Found x =
            !terms.empty() && !terms[1].tensor && terms[1].number == 2 ? terms[0].tensor : std::nullopt;
        return x && is_like_result(*x) ? Found(build_.apply(StepFunction::mul, {*x, *x})) : std::nullopt;
    }

    // x * sigmoid(x)
    Found silu() {
        for (const auto &[x, gate] : either_way(id_, StepFunction::mul)) {
            if (x.tensor && argument(gate.tensor, StepFunction::sigmoid) == x.tensor) {
                return applied(StepFunction::silu, x.tensor);
            }
        }
        return std::nullopt;
    }

    // x * 0.5 * (1 + erf(x / sqrt(2))), with the three factors in any order.
    Found gelu() {
        for (const auto &[pair, third] : either_way(id_, StepFunction::mul)) {
            std::vector<Term> factors = arguments(pair.tensor, StepFunction::mul);
            factors.push_back(third);
            if (std::erase_if(factors, [](const Term &term) { return term.is_near(0.5); }) != 1 ||
                factors.size() != 2) {
                continue;
            }
            for (const auto &[x, gate] :
                 {std::pair(factors[0], factors[1]), std::pair(factors[1], factors[0])}) {
                const Found scaled = argument(beside(gate.tensor, StepFunction::add, 1), StepFunction::erf);
                if (x.tensor && (beside(scaled, StepFunction::div, std::numbers::sqrt2) == x.tensor ||
                                 beside(scaled, StepFunction::mul, 1 / std::numbers::sqrt2) == x.tensor)) {
                    return applied(StepFunction::gelu, x.tensor);
                }
            }
        }
        return std::nullopt;
    }

    // x / sqrt(mean(x * x) + epsilon), or x times the reciprocal of that root. That is an RMS norm, and
    // a layer norm if x is another tensor less its mean.
    Found norm() {
        if (const auto quotients = either_way(id_, StepFunction::div); !quotients.empty()) {
            const auto &[x, root] = quotients.front();
            return norm_of(x.tensor, root.tensor);
        }
        for (const auto &[x, inverse] : either_way(id_, StepFunction::mul)) {
            if (const Found found = norm_of(x.tensor, argument(inverse.tensor, StepFunction::reciprocal))) {
                return found;
            }
        }
        return std::nullopt;
    }

    // An instance norm of each image's groups, with a scale of ones and a shift of zeros, between two
    // reshapes. Its result may be quantised before the second.
    Found group_norm() {
        const Node &node = graph_[id_];
        if (!node.is<op::Reshape>() || node.rank() < 2) {
            return std::nullopt;
        }
        const Node &last = graph_[node.inputs[0]];
        const bool is_quantised = last.is<op::Quantise>() && Quantiser(graph_, last).is_per_tensor;
        const Id shifted = is_quantised ? last.inputs[0] : node.inputs[0];
        const Node &inner = graph_[without(without(shifted, StepFunction::add, 0), StepFunction::mul, 1)];
        const auto *norm = inner.as<op::Norm>();
        if (norm == nullptr || norm->kind != op::Norm::group || !same(inner.shape[0], node.shape[0]) ||
            !(node.shape[1] % norm->groups).is(0)) {
            return std::nullopt;
        }
        const Id normal = build_.norm(build_.reshape(inner.inputs[0], node.shape), *norm);
        return is_quantised ? build_.quantise(normal, last.inputs[1], last.inputs[2], last.type) : normal;
    }

private:
    // Empty unless the tensor is the result of that one step.
    std::vector<Term> arguments(Found id, StepFunction function) const {
        std::vector<Term> terms;
        const Node *node = id ? &graph_[*id] : nullptr;
        if (node != nullptr && node->is<op::Elementwise>() && is_floating(node->type) &&
            node->steps.size() == 1 && node->steps[0].function == function) {
            for (const auto &[kind, index, number] : node->steps[0].arguments) {
                const Id tensor = kind == StepArgument::value ? node->inputs[0] : index;
                const Array *weight = kind == StepArgument::operand ? graph_.constant(tensor) : nullptr;
                terms.push_back(kind == StepArgument::number ? Term{std::nullopt, static_cast<float>(number)}
                                : weight != nullptr && weight->shape().empty()
                                    ? Term{std::nullopt, static_cast<float>(weight->at(0))}
                                    : Term{tensor});
            }
        }
        return terms;
    }

    Found argument(Found id, StepFunction function) const {
        const std::vector<Term> terms = arguments(id, function);
        return terms.empty() ? std::nullopt : terms[0].tensor;
    }

    // The two arguments; and then swapped, if the function allows it.
    std::vector<std::pair<Term, Term>> either_way(Found id, StepFunction function) const {
        const std::vector<Term> terms = arguments(id, function);
        std::vector<std::pair<Term, Term>> orders;
        if (!terms.empty()) {
            orders.emplace_back(terms[0], terms[1]);
        }
        if (!terms.empty() && (function == StepFunction::add || function == StepFunction::mul)) {
            orders.emplace_back(terms[1], terms[0]);
        }
        return orders;
    }

    // The x of `function(x, number)`.
    Found beside(Found id, StepFunction function, double number) const {
        for (const auto &[x, other] : either_way(id, function)) {
            if (other.is_near(number)) {
                return x.tensor;
            }
        }
        return std::nullopt;
    }

    // The x of `function(x, weight)`, if the weight holds only this value; or else the tensor itself.
    Id without(Id id, StepFunction function, double value) const {
        for (const auto &[x, other] : either_way(id, function)) {
            const Array *weight = other.tensor ? graph_.constant(*other.tensor) : nullptr;
            if (x.tensor && weight != nullptr && weight->is_all(value) &&
                graph_[*x.tensor].is_like(graph_[id])) {
                return *x.tensor;
            }
        }
        return id;
    }

    // The x of `mean(x)`, and the axes of that mean.
    std::pair<Found, Shape> averaged(Found id) const {
        if (!id) {
            return {};
        }
        const Node &node = graph_[*id];
        const auto *reduction = node.problem<Reduce>();
        if (reduction == nullptr || reduction->kind != Reduce::mean || !is_like_result(node.inputs[0])) {
            return {};
        }
        return {node.inputs[0], reduction->axes};
    }

    Found norm_of(Found x, Found root) {
        for (const auto &[mean, epsilon] :
             either_way(argument(root, StepFunction::sqrt), StepFunction::add)) {
            const auto [squares, axes] = averaged(mean.tensor);
            if (!x || !is_like_result(*x) || epsilon.tensor || !std::isfinite(epsilon.number) ||
                epsilon.number < 0 ||
                std::ranges::count(arguments(squares, StepFunction::mul), x, &Term::tensor) != 2) {
                continue;
            }
            const std::vector<Term> terms = arguments(x, StepFunction::sub);
            const Found uncentred = terms.empty() ? std::nullopt : terms[0].tensor;
            return uncentred && averaged(terms[1].tensor) == std::pair(uncentred, axes)
                       ? build_.norm(*uncentred, {op::Norm::layer, axes, 1, epsilon.number})
                       : build_.norm(*x, {op::Norm::rms, axes, 1, epsilon.number});
        }
        return std::nullopt;
    }

    bool is_like_result(Id x) const { return graph_[x].is_like(graph_[id_]); }

    Found applied(StepFunction function, Found x) {
        return x && is_like_result(*x) ? Found(build_.apply(function, {*x})) : std::nullopt;
    }

    Graph &graph_;
    Id id_;
    Builder build_;
};

}  // namespace

void recognise(Graph &graph) {
    graph.rewrite([&](Id id) {
        Patterns patterns(graph, id);
        for (const auto pattern : {&Patterns::relu6, &Patterns::square, &Patterns::silu, &Patterns::gelu,
                                   &Patterns::norm, &Patterns::group_norm}) {
            if (const Found found = (patterns.*pattern)()) {
                return *found;
            }
        }
        return id;
    });
}

}  // namespace tilewright::network
