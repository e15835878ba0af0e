// A convolution of two dequantised tensors is one of their bytes, times the product of their scales:
//
//     sum of (x - zx) sx (w - zw) sw  =  sx sw  sum of (x - zx) (w - zw)
//
// That holds wherever each sum meets only one scale of each tensor.
#include <fmt/ranges.h>

#include "network/fold.h"
#include "network/nodes.h"
#include "network/passes.h"
#include "network/quantisers.h"
#include "problem/validate.h"
#include "support/refusal.h"

namespace tilewright::network {
namespace {

// The most that a byte can differ from the zero point.
int64_t reach_of(const Quantiser &quantiser) {
    const int64_t least = least_of(quantiser.byte_type);
    const auto zero_point = static_cast<int64_t>(quantiser.fixed_zero_point.value_or(least));
    return std::max(zero_point - least, most_of(quantiser.byte_type) - zero_point);
}

// Each of its functions refuses, with the reason for `plan` to show, if the convolution cannot be in
// integers.
class IntegerFinder {
public:
    IntegerFinder(Graph &graph, Id id) : graph_(graph), node_(graph[id]), build_(graph, node_.name) {}

    // Gives a tensor that equals the convolution's.
    Id find() {
        std::optional<Quantiser> input = dequantiser_of(graph_, node_.inputs[0]);
        const std::optional<Quantiser> weight = dequantiser_of(graph_, node_.inputs[1]);
        if (!input) {
            refuse("the input is not quantised to 8 bits");
        }
        if (!weight) {
            refuse("the weights are not quantised to 8 bits, by tensor or by channel");
        }
        if (problem().activation != Activation::none || problem().is_fused() || !node_.steps.empty() ||
            !node_.as<op::Kernel>()->input_steps.empty()) {
            refuse("the line has steps of its own");
        }
        check_sums_fit(*input, *weight);
        const Id factor = product(per_channel_of_input(input->scale), per_filter(weight->scale));
        const std::optional<Id> bias =
            node_.inputs.size() > 2 ? std::optional(node_.inputs[2]) : std::nullopt;
        take_over_pad(*input);

        const Id sums = build_.cast(in_integers(*input, *weight), DataType::f32);
        const Id scaled = build_.apply(StepFunction::mul, {sums, along_channels(factor)});
        return bias ? build_.apply(StepFunction::add, {scaled, along_channels(*bias)}) : scaled;
    }

private:
    Convolution &problem() { return std::get<op::Kernel>(node_.operation).problem.get<Convolution>(); }
    Size groups() { return std::get<op::Kernel>(node_.operation).get(problem().groups); }
    Size channels() const { return node_.shape[1]; }

    void check_sums_fit(const Quantiser &input, const Quantiser &weight) {
        const Sizes &shape = graph_[weight.source].shape;
        const Size depth = problem().kind == Convolution::transpose ? shape[0] / groups() : shape[1];
        const Size terms = canonical(depth * product_of({shape.begin() + 2, shape.end()}));
        if (!terms.is_known() || int64_t{terms} > INT32_MAX / reach_of(input) / reach_of(weight)) {
            refuse("the sums might not fit 32 bits");
        }
    }

    // The tensor as a vector, if it varies along no other axis of the convolution's operands.
    std::optional<Id> along(Id x, int64_t axis) {
        const Sizes shape = at_rank(graph_[x].shape, node_.rank());
        return same(product_of(shape), shape[axis]) ? std::optional(build_.reshape(x, {shape[axis]}))
                                                    : std::nullopt;
    }

    // This gives a scalar, or an element for each channel of the result, and so does the next.
    Id per_filter(Id x) {
        const bool is_transposed = problem().kind == Convolution::transpose;
        if (graph_[x].shape.empty()) {
            return x;
        }
        const std::optional<Id> vector = along(x, is_transposed ? 1 : 0);
        if (!vector) {
            refuse("a filter has several scales or zero points");
        }
        const Size count = graph_[*vector].shape[0];
        return is_transposed && !groups().is(1)
                   ? build_.reshape(build_.expand(*vector, {groups(), count}), {channels()})
                   : *vector;
    }

    // Each channel of a depthwise convolution's result reads only one of its input.
    Id per_channel_of_input(Id x) {
        if (graph_[x].shape.empty()) {
            return x;
        }
        const std::optional<Id> vector = along(x, 1);
        if (!vector || !same(graph_[*vector].shape[0], groups()) || !same(groups(), channels())) {
            refuse("a sum meets several of the input's scales");
        }
        return *vector;
    }

    Id product(Id a, Id b) {
        const Array *first = graph_.constant(a);
        const Array *second = graph_.constant(b);
        if (first == nullptr || second == nullptr) {
            return build_.apply(StepFunction::mul, {a, b});
        }
        const Shape shape = std::max(first->shape(), second->shape());
        const std::vector<float> factors = second->expanded(shape).floats();
        return build_.constant(
            first->expanded(shape).scaled(std::vector<double>(factors.begin(), factors.end()), 1));
    }

    Id along_channels(Id x) {
        Sizes shape(node_.rank() - 1, 1);
        shape[0] = channels();
        return graph_[x].shape.empty() ? x : build_.reshape(x, shape);
    }

    // Zeros are quantised to the zero point, which is what the convolution pads with. So a pad may be taken
    // from before a quantiser too.
    void take_over_pad(Quantiser &input) {
        if (!graph_[input.source].is<op::Quantise>()) {
            return;
        }
        const Quantiser quantiser(graph_, graph_[input.source]);
        Node padding = node_;
        padding.inputs[0] = quantiser.source;
        if (quantiser.matches(input) && fold_pad(graph_, padding)) {
            input.source = build_.quantise(padding.inputs[0], input.scale, input.zero_point, input.byte_type);
            node_ = std::move(padding);
        }
    }

    Id in_integers(const Quantiser &input, const Quantiser &weight) {
        const auto fixed = [](const Quantiser &quantiser) -> std::optional<int64_t> {
            const std::optional<double> value = quantiser.fixed_zero_point;
            return value ? std::optional(static_cast<int64_t>(*value)) : std::nullopt;
        };
        if (!graph_[input.zero_point].shape.empty()) {
            refuse("the input has several zero points");
        }
        problem().dtype = input.byte_type;
        problem().math = Math::fast;
        problem().quantisation = {weight.byte_type, fixed(input), fixed(weight)};
        validate(problem());
        node_.type = DataType::i32;
        node_.inputs = {input.source, weight.source};
        if (!weight.fixed_zero_point) {
            node_.inputs.push_back(build_.expand(per_filter(weight.zero_point), {channels()}));
        }
        if (!input.fixed_zero_point) {
            node_.inputs.push_back(input.zero_point);
        }
        return graph_.add(node_);
    }

    Graph &graph_;
    Node node_;
    Builder build_;
};

std::string note_on(const std::vector<std::string> &names, const std::string &reason) {
    constexpr size_t most_named = 3;
    const auto named = std::span(names).first(std::min(names.size(), most_named));
    return fmt::format(
        "in floating point, since {}: {}{}", reason, fmt::join(named, ", "),
        names.size() > named.size() ? fmt::format(" and {} more", names.size() - named.size()) : "");
}

}  // namespace

void find_integer_convolutions(Graph &graph) {
    if (!graph.is_quantised()) {
        return;
    }
    std::map<std::string, std::vector<std::string>> left;  // By the reason.
    graph.rewrite([&](Id id) {
        const Node &node = graph[id];
        if (node.problem<Attention>() != nullptr || node.problem<Recurrent>() != nullptr) {
            left[fmt::format("{} has no integer kernel", node.as<op::Kernel>()->problem->name())].push_back(
                node.name);
        }
        if (node.is_forward_convolution() && !node.is_quantised_convolution()) {
            try {
                return IntegerFinder(graph, id).find();
            } catch (const Refusal &reason) {
                left[reason.what()].push_back(node.name);
            }
        }
        return id;
    });
    for (const auto &[reason, names] : left) {
        graph.notes.push_back(note_on(names, reason));
    }
    keep_bytes(graph);  // Where a pad has gone, its quantiser may now undo an earlier one.
}

// Every reduced range is stated at its widest, so that layers of one shape still share a kernel.
void find_reduced_ranges(Graph &graph) {
    for (Node &node : graph.nodes) {
        const Array *weights = node.is_quantised_convolution() ? graph.constant(node.inputs[1]) : nullptr;
        if (weights == nullptr) {
            continue;
        }
        auto &[type, input_zero_point, zero_point, range] = node.problem<Convolution>()->quantisation;
        if (range || !zero_point) {
            continue;
        }
        const ByteRange reduced = {std::max(*zero_point - largest_reduced_weight, least_of(type)),
                                   std::min(*zero_point + largest_reduced_weight, most_of(type))};
        if (std::ranges::all_of(weights->floats(),
                                [&](float weight) { return reduced.holds(static_cast<int64_t>(weight)); })) {
            range = reduced;
        }
    }
}

}  // namespace tilewright::network
