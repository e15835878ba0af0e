#include "network/problem_line.h"

#include "problem/dynamic.h"
#include "problem/keys.h"
#include "problem/settings.h"
#include "problem/steps_text.h"

namespace tilewright::network {
namespace {

// These say where elements lie, which is for lowering to choose.
constexpr auto placing_keys = std::to_array<std::string_view>(
    {"layout", "output_layout", "input_strides", "output_strides", "input_within", "output_within"});

// Beside the shapes, these are the keys that take formulas.
constexpr auto sized_keys = std::to_array<Spelling<Slot::Key>>({
    {"stride", Slot::stride},
    {"padding", Slot::padding},
    {"output_padding", Slot::output_padding},
    {"dilation", Slot::dilation},
    {"groups", Slot::groups},
    {"map", Slot::map},
});

bool has_formula(std::string_view text) {
    return text.find('{') != std::string_view::npos;
}

// Splits at the separators that are not within a formula.
std::vector<std::string_view> entries_of(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> entries;
    for (size_t begin = 0, end = 0; end <= text.size(); ++end) {
        if (end == text.size() || separators.find(text[end]) != std::string_view::npos) {
            entries.push_back(text.substr(begin, end - begin));
            begin = end + 1;
        } else if (text[end] == '{') {
            end = std::min(text.find('}', end), text.size() - 1);
        }
    }
    return entries;
}

// The problem's own reader takes the keys at the typical sizes. Each formula is then put in its slots.
class ProblemLine {
public:
    ProblemLine(Op op, Keys keys, Unknowns &unknowns) : keys_(std::move(keys)), unknowns_(unknowns) {
        problem_.op = op;
    }

    SizedProblem read(const Node &source, const Node *weight, size_t arguments) {
        check_keys();
        problem_.dtype = source.type;
        take_shape("input", Slot::input, problem_.input, problem_.is_input_gradient() ? nullptr : &source);
        if (problem_.is_convolution()) {
            take_shape("weight", Slot::weight, problem_.weight, weight);
            if (problem_.weight.size() != problem_.input.size()) {
                refuse("the weight has {} axes, but the input has {}", problem_.weight.size(),
                       problem_.input.size());
            }
        }
        read_keys(typical_keys(), problem_);
        for (const auto &[key, slot] : sized_keys) {
            if (keys_.contains(key)) {
                refusing_at(key,
                            [&, key = key, slot = slot] { set_formulas(slot, unwrapped(keys_.at(key))); });
            }
        }
        if (problem_.dtype != source.type) {
            refuse("dtype={}: {} is {}; cast it first", word_for(problem_.dtype, dtype_words), source.name,
                   word_for(source.type, dtype_words));
        }
        if (problem_.packs_weights() && !problem_.is_gradient() && !keys_.contains("bias") &&
            arguments > 2 + problem_.step_operands().size()) {
            problem_.bias = Bias::tensor_type;
        }
        if (keys_.contains("padding") && lowercase(unwrapped(keys_.at("padding"))) == "same") {
            check_window_is_known();
        }
        return sized_;
    }

private:
    void check_keys() const {
        for (const auto &[key, value] : keys_) {
            if (std::ranges::count(placing_keys, key) > 0) {
                refuse("{} takes no key '{}' in a network, which chooses where its tensors lie",
                       word_for(problem_.op, op_words), key);
            }
            if (key.empty() ||
                key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string_view::npos) {
                refuse("{} takes no key '{}'", word_for(problem_.op, op_words), excerpt(key));
            }
            if (value.find('=') != std::string_view::npos) {
                refuse("a value may not hold another key");
            }
            if (value.find('?') != std::string_view::npos) {
                refuse("a network has no '?'; declare a size, and name it in braces");
            }
        }
    }

    // Without the key, the shape is that of the argument, if the op has one for it.
    void take_shape(std::string_view key, Slot::Key slot, Shape &numbers, const Node *argument) {
        const auto stated = keys_.extract(key);
        if (stated.empty() && argument == nullptr) {
            refuse("the key '{}' is missing; give its shape in the forward op", key);
        }
        const Sizes shape =
            stated.empty() ? argument->shape : unknowns_.parse_shape(unwrapped(stated.mapped()));
        if (shape.empty()) {
            refuse("the {} needs an axis", key);
        }
        numbers.resize(shape.size());
        sized_.set_all(slot, shape, unknowns_);
    }

    // A formula stays where none may stand, and the problem's reader refuses it there.
    std::string typical_keys() {
        const bool is_pool = problem_.op == Op::max_pool || problem_.op == Op::avg_pool;
        std::string text;
        for (auto [key, value] : keys_) {
            text += fmt::format(" {}=", key);
            while (!is_pool && has_formula(value) &&
                   std::ranges::count(sized_keys, key, &Spelling<Slot::Key>::word) > 0) {
                const size_t open = value.find('{');
                const size_t end = std::min(value.find('}', open), value.size() - 1) + 1;
                text += fmt::format("{}{}", value.substr(0, open),
                                    unknowns_.typical(unknowns_.parse(value.substr(open, end - open))));
                value.remove_prefix(end);
            }
            text += value;
        }
        return text;
    }

    void set(Slot slot, std::string_view word) {
        if (has_formula(word)) {
            sized_.set(slot, unknowns_.parse(word), unknowns_);
        }
    }

    void set_formulas(Slot::Key key, std::string_view text) {
        if (key == Slot::map) {
            set_map(parse_calls(text));
            return;
        }
        if (!has_formula(text)) {
            return;
        }
        // A pad's entries are for its last axes, and a convolution's one entry is for all of its axes.
        std::vector<std::string_view> entries = entries_of(text, ",xX");
        const size_t axes = key == Slot::groups ? 1 : problem_.padding.size();
        entries.insert(entries.begin(), axes - std::min(axes, entries.size()),
                       problem_.is_pad() ? "0" : std::string_view(entries.front()));
        for (int axis = 0; std::cmp_less(axis, axes); ++axis) {
            if (key == Slot::padding) {
                const std::vector<std::string_view> ends = entries_of(entries[axis], ":");
                set({key, 2 * axis}, ends.front());
                set({key, 2 * axis + 1}, ends.back());
            } else {
                set({key, axis}, entries[axis]);
            }
        }
    }

    void set_map(const std::vector<WrittenCall> &calls) {
        std::vector<Slot> slots = slots_of(problem_);
        auto slot = std::ranges::find(slots, Slot::map, &Slot::key);
        for (int axis = 0; axis < std::ssize(calls); ++axis) {
            const auto &[name, words] = calls[axis];
            const size_t numbers = std::get<Elementwise>(problem_.details).map.at(axis).numbers().size();
            if (words.size() < numbers &&
                (has_formula(words[0]) || sized_.sizes.contains({Slot::input, axis}))) {
                refuse("{}(EXTENT) needs known extents; give all four numbers", excerpt(name));
            }
            for (size_t i = 0; i < words.size(); ++i) {
                if (i < numbers) {
                    set(slot[static_cast<ptrdiff_t>(i)], words[i]);
                } else if (has_formula(words[i])) {
                    refuse("'{}' must be a number", excerpt(words[i]));
                }
            }
            slot += static_cast<ptrdiff_t>(numbers);
        }
    }

    void check_window_is_known() const {
        if (has_dynamic_window(problem_)) {
            refuse(
                "padding=same: needs a known kernel size, stride and dilation; give the padding as formulas");
        }
    }

    Keys keys_;
    Unknowns &unknowns_;
    SizedProblem sized_;
    Problem &problem_ = sized_.problem;
};

}  // namespace

SizedProblem read_problem(Op op, Keys keys, const std::vector<Id> &arguments, Graph &graph) {
    const bool has_weight = op != Op::conv_grad_weight && arguments.size() > 1;
    return ProblemLine(op, std::move(keys), graph.unknowns)
        .read(graph[arguments[0]], has_weight ? &graph[arguments[1]] : nullptr, arguments.size());
}

}  // namespace tilewright::network
