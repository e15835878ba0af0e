// A network as a graph of tensors. Shapes are logical; nothing here says where an element lies.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "network/array.h"
#include "network/sized_problem.h"
#include "problem/vocabulary.h"

namespace tilewright::network {

// A node's place in its graph. It also names the node's result, or the first if there are two.
using Id = int;

// As in a `Chain`, but the index of an operand is the `Id` of a tensor, which is broadcast as NumPy does.
using Steps = std::vector<ChainStep>;

// What a node does with its inputs.
namespace op {

struct Input {};
struct Seed {};  // It is the one i64 in the caller's context.

// It reads one of the found sizes from its input, which is one integer. Nothing reads the node itself, and
// every node whose shape depends on that size comes after it.
struct Finding {
    int number = 0;
};

struct Constant {
    Array array;
    // A number is part of the network itself. Any other floating constant may be trained again, so a library
    // holds none of its values.
    bool is_number = false;
};

// These four are views, and move no element.
struct Reshape {};
struct Expand {};
struct Transpose {
    Shape order;
};
struct Slice {
    int64_t axis = 0;
    Size start = 0;
    int64_t step = 1;
};

struct Concat {
    int64_t axis = 0;
};
struct Elementwise {};  // Its input, broadcast to its shape, is where its steps start.
struct Cast {};         // Unlike a step, it rounds.

// Any problem. Its inputs are the tensors that the problem's call reads, with the weight and perhaps the bias
// in the place of the packed weights. The operands of steps are not among them: the steps that come before a
// product, on a convolution's input or on attention's scores, are here, and any others are the node's.
struct Kernel : SizedProblem {
    Steps input_steps = {};
};

// It names the second of the `results` of the kernel that is its input, and computes nothing.
struct SecondResult {};

// The inputs of these two are a tensor, a scale and a zero point. Each of the last two is a scalar, or has
// several elements and broadcasts to the tensor. `spell_out_quantisers` turns those that are left into steps.
struct Quantise {};    // It gives the byte that is nearest to round(x / scale) + zero point.
struct Dequantise {};  // It gives (byte - zero point) * scale, in f32.

// `find_attention` takes some of these, and `spell_out_products` turns the rest into convolutions.
struct Matmul {};

// `spell_out_norms` turns this into a reduction and steps.
struct Norm {
    enum Kind { layer, rms, group, softmax, log_softmax } kind = layer;
    Shape axes = {};
    Size groups = 1;
    float epsilon = 0;
};

}  // namespace op

inline constexpr auto norm_words = std::to_array<Spelling<op::Norm::Kind>>({
    {"layer_norm", op::Norm::layer},
    {"rms_norm", op::Norm::rms},
    {"group_norm", op::Norm::group},
    {"softmax", op::Norm::softmax},
    {"log_softmax", op::Norm::log_softmax},
});

using Operation = std::variant<op::Input, op::Seed, op::Finding, op::Constant, op::Reshape, op::Expand,
                               op::Transpose, op::Slice, op::Concat, op::Elementwise, op::Cast, op::Kernel,
                               op::SecondResult, op::Quantise, op::Dequantise, op::Matmul, op::Norm>;

struct Node {
    std::string name;
    Operation operation;
    std::vector<Id> inputs;
    Sizes shape;
    DataType type = DataType::f32;
    Steps steps = {};  // They are applied to the operation's result.

    // Attention's scores are never stored, so the limit on such a tensor's elements waits for that pass.
    bool may_be_scores = false;

    template <typename Kind>
    const Kind *as() const {
        return std::get_if<Kind>(&operation);
    }
    template <typename Kind>
    Kind *as() {
        return std::get_if<Kind>(&operation);
    }
    template <typename... Kinds>
    bool is() const {
        return (std::holds_alternative<Kinds>(operation) || ...);
    }

    // Null unless the node is a kernel of this op.
    template <typename Kind>
    const Kind *problem() const {
        return is<op::Kernel>() ? as<op::Kernel>()->problem.template as<Kind>() : nullptr;
    }
    template <typename Kind>
    Kind *problem() {
        return is<op::Kernel>() ? as<op::Kernel>()->problem.template as<Kind>() : nullptr;
    }

    // Only these two take over their neighbours' work. The second is a resize or a gather.
    bool is_forward_convolution() const {
        return problem<Convolution>() != nullptr && !problem<Convolution>()->is_gradient();
    }
    bool is_resampling() const { return problem<Elementwise>() != nullptr; }

    bool is_quantised_convolution() const {
        return problem<Convolution>() != nullptr && problem<Convolution>()->is_quantised();
    }

    int64_t rank() const { return std::ssize(shape); }
    bool is_like(const Node &other) const { return type == other.type && same(shape, other.shape); }

    // Its inputs, and then the operands of its steps.
    std::vector<Id> reads() const;
    void change_reads(const std::function<Id(Id)> &change);
};

// One of the network's own inputs or outputs.
struct Port {
    std::string name;
    Id id = 0;
};

// What a model says about itself, such as the names of its classes. Keys and values are any bytes.
using Metadata = std::map<std::string, std::string>;

// The line of a network file that a rule on the unknowns came from.
struct RuleOrigin {
    std::string name, op;
};

// How the user wants the convolutions done.
struct Precision {
    std::optional<DataType> dtype;  // Of the convolutions and what lies between them; by default the model's.
    Math math = Math::fast;
};

// Between passes, each node comes after those that it reads. A pass adds nodes at the end, which keeps
// references to the others valid, and then calls `tidy`.
class Graph {
public:
    std::deque<Node> nodes;
    std::vector<Port> inputs, outputs, findings;
    Unknowns unknowns;
    std::vector<RuleOrigin> rule_origins;  // The rules that passes add come later, and have none.
    Metadata metadata;
    Precision precision;
    std::vector<std::string> notes;  // What the passes could not do, for `plan` to show.

    Node &operator[](Id id) { return nodes[id]; }
    const Node &operator[](Id id) const { return nodes[id]; }
    Id size() const { return static_cast<Id>(nodes.size()); }
    Id add(Node node);

    // Null unless the node is a constant.
    const Array *constant(Id id) const;
    std::optional<double> lone_value(Id id) const;  // That of a constant with one element.

    // Whether any node quantises, dequantises or convolves bytes.
    bool is_quantised() const;

    // The nodes that read each node. The network's caller reads its outputs, and counts as `caller`.
    static constexpr Id caller = -1;
    std::vector<std::set<Id>> readers() const;

    // Gives `replace` each node in turn, and has the node's readers read what it returns instead.
    void rewrite(const std::function<Id(Id)> &replace);

    // Drops what no output needs, and puts the rest in order.
    void tidy();

    // Replaces it in the shape of every node but the inputs.
    void replace_extent(Size formula, Size replacement);

private:
    // The nodes before `end` that have each formula as an extent, so that a replacement visits only those.
    struct Holders {
        std::map<const Formula *, std::vector<Id>> of;
        Id end = 0;
    } holders_;
};

// The tensors that the steps mention, in order. The second function gives `change` each in that order.
std::vector<Id> operands_of(const Steps &steps);
void change_operands(Steps &steps, const std::function<Id(Id)> &change);

}  // namespace tilewright::network
