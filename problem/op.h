// What every op has, and what it must say of itself. Each op is a type in ops/ that derives from this.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "problem/data_type.h"
#include "problem/size.h"

namespace tilewright {

class Guesser;
class Keys;
struct Operand;
struct ShapeField;
struct ShapeRule;

using Shape = std::vector<int64_t>;

enum class Layout { channels_first, channels_last, ascend };

// Names one of the numbers that a problem may leave to run time, by its place among those of its key.
struct Slot {
    std::string_view key;
    int index = 0;

    auto operator<=>(const Slot &) const = default;
};

struct Op {
    Shape input;  // For a gradient, this is the input of the forward op.
    DataType dtype = DataType::f32;
    Layout layout = Layout::channels_first;

    // The numbers that are left to run time. Their fields hold typical values. The flag is true if the user
    // gave that value, as in `?56`, and false if we guessed it.
    std::map<Slot, bool> dynamic;

    bool is_dynamic() const { return !dynamic.empty(); }
    bool operator==(const Op &) const = default;
    virtual ~Op() = default;

    // The word that its text starts with.
    virtual std::string_view name() const = 0;

    // Shows `keys` each of its keys but those of the fields above, in the order of the canonical text.
    virtual void visit(Keys &keys) = 0;

    // Refuses numbers that have no meaning together. It is called with nothing dynamic, and with each number
    // that could be within its own range.
    virtual void check(int64_t most_elements) const = 0;

    // The shape of the output, which for a gradient is that of the forward op.
    virtual Sizes output_sizes() const = 0;

    // The pointers of its C function, in order, between the shape and the context.
    virtual std::vector<Operand> operands() const = 0;

    virtual DataType result_type() const { return dtype; }

    // One statement of a rule serves both the text and a dynamic kernel. The op's `check` must call
    // `check_own_rules`, and by default `rules` gives them too.
    struct Rule {
        Size holds;
        std::string_view key, words;
    };
    virtual std::vector<Rule> own_rules() const { return {}; }

    // An op that takes only some extents states here, for a dynamic kernel, what `check` demands of them. It
    // then also gives each bare `?` a value that passes.
    virtual std::vector<ShapeRule> rules() const;
    virtual void guess(const Guesser &guesser);

    // Refuses a dynamic problem that leaves to run time a number that it needs now.
    virtual void check_dynamic() const {}

    // The fields of its shape struct that stand for none of its numbers.
    virtual std::vector<ShapeField> extra_fields() const;

    // The tensors that NAME_pack() takes.
    virtual std::vector<Operand> weights() const;
    virtual bool packs_weights() const { return false; }

    // Two for each multiplication, or 0 if the op's speed is that of memory.
    virtual double flops() const { return 0; }

    // Most kernels need every extent to be positive, so a network skips them where a tensor turns out to be
    // empty. If the result is not empty too, it is then filled with the second of these, or there is no
    // result.
    virtual bool takes_empty_tensors() const { return false; }
    virtual std::optional<float> result_of_nothing() const { return std::nullopt; }

    // Such an op reads a tensor of the output's shape, and writes one of the input's.
    virtual bool is_input_gradient() const { return false; }

    // Such an op reads the input and the output's gradient, and writes a tensor of the weight's shape.
    virtual bool is_weight_gradient() const { return false; }

protected:
    Op() = default;
    Op(const Op &) = default;
    Op(Op &&) = default;
    Op &operator=(const Op &) = default;
    Op &operator=(Op &&) = default;
};

}  // namespace tilewright
