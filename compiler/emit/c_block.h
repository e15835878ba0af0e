// C statements that work out `Size`s with the functions of runtime/sizes.h.
#pragma once

#include <map>
#include <string>

#include <fmt/ranges.h>

#include "problem/size.h"
#include "problem/validate.h"

namespace tilewright {

// The statements of a C block, in which `given` holds the shape's fields.
class Block {
public:
    // Returns a C expression for the size. A formula is worked out once, in a statement of its own.
    std::string operator()(Size size) {
        constexpr std::array functions = {"",          "add",      "subtract", "multiply", "divide",
                                          "remainder", "ceil_div", "lesser",   "greater",  "gcd",
                                          "inverse",   "below",    "equal",    "choose"};
        if (size.is_known()) {
            return std::to_string(std::min<int64_t>(size, most_planned_elements));
        }
        const auto &[op, operands] = *size.formula();
        if (op == Size::Op::given) {
            return fmt::format("given[{}]", operands[0].least());
        }
        if (!names_.contains(size.formula())) {
            std::vector<std::string> arguments;
            for (const Size operand : std::span(operands).first(op == Size::Op::choose ? 3 : 2)) {
                arguments.push_back((*this)(operand));
            }
            const std::string name = fmt::format("size{}", names_.size());
            add("const int64_t {} = tw_{}({});", name, functions.at(static_cast<size_t>(op)),
                fmt::join(arguments, ", "));
            names_[size.formula()] = name;
        }
        return names_[size.formula()];
    }

    // Each expression ends with a comma.
    std::string listed(const std::vector<Size> &sizes) {
        std::string text;
        for (const Size size : sizes) {
            text += (*this)(size) + ", ";
        }
        return text;
    }

    template <typename... Args>
    void add(fmt::format_string<Args...> format, Args &&...args) {
        text_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
    }

    std::string after(std::string_view opening) const { return fmt::format("{} {{\n{}}}\n", opening, text_); }

private:
    std::map<const Formula *, std::string> names_;
    std::string text_;
};

// Starts a public function. `read_shape` is an expression that fills in `given` and yields a status, and the
// function returns `if_bad` unless that is TW_OK.
inline Block function_opening(size_t fields, std::string_view read_shape, std::string_view if_bad) {
    Block block;
    block.add("int64_t given[{}] = {{0}};", fields + 1);
    block.add("tw_status status = {};", read_shape);
    block.add("if (status != TW_OK) return {};", if_bad);
    return block;
}

}  // namespace tilewright
