// C statements that work out `Size`s with the functions of runtime/sizes.h.
#pragma once

#include <map>
#include <string>

#include <fmt/ranges.h>

#include "problem/formula_walk.h"
#include "problem/validate.h"

namespace tilewright {

// Turns sizes into C expressions, in which `given` holds the shape's fields.
class Formulas {
public:
    virtual ~Formulas() = default;

    // Each formula is worked out once, in a statement of its own.
    std::string operator()(Size size) {
        // clang-format off
        constexpr std::array functions = {
            "", "add", "subtract", "multiply", "divide", "remainder", "ceil_div", "lesser", "greater", "gcd",
            "inverse", "below", "equal", "choose", "real_constant", "real_of", "real_add", "real_multiply",
            "real_divide", "real_greater", "real_to_f32", "floor"};
        // clang-format on
        const auto is_named = [&](const Formula &formula) {
            return formula.op == Size::Op::given || names_.contains(&formula);
        };
        visit_formulas(size, is_named, [&](const Formula &formula) {
            std::vector<std::string> arguments;
            const bool is_unary = formula.op == Size::Op::real_of || formula.op >= Size::Op::real_to_f32;
            const size_t count = is_unary ? 1 : formula.op == Size::Op::choose ? 3 : 2;
            for (const Size operand : std::span(formula.operands).first(count)) {
                arguments.push_back(name_of(operand));
            }
            const std::string value = fmt::format("tw_{}({})", functions.at(static_cast<size_t>(formula.op)),
                                                  fmt::join(arguments, ", "));
            // Only integers are stored. A real number is written out inside the floor that it is part of.
            names_.emplace(&formula,
                           Size::gives_real(formula.op) ? value : define(names_.size(), formula, value));
        });
        return name_of(size);
    }

    // Each expression ends with a comma.
    std::string listed(const std::vector<Size> &sizes) {
        std::string text;
        for (const Size size : sizes) {
            text += (*this)(size) + ", ";
        }
        return text;
    }

private:
    // Adds a statement that stores the value of the formula with this number, and returns where it is stored.
    virtual std::string define(size_t number, const Formula &formula, std::string_view value) = 0;

    std::string name_of(Size size) const {
        if (size.is_known()) {
            return std::to_string(std::min<int64_t>(size, most_planned_elements));
        }
        const Formula &formula = *size.formula();
        return formula.op == Size::Op::given ? fmt::format("given[{}]", formula.operands[0].least())
                                             : names_.at(&formula);
    }

    std::map<const Formula *, std::string> names_;
};

// The statements of a C block, which holds its formulas in local variables.
class Block : public Formulas {
public:
    template <typename... Args>
    void add(fmt::format_string<Args...> format, Args &&...args) {
        text_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
    }

    std::string after(std::string_view opening) const { return fmt::format("{} {{\n{}}}\n", opening, text_); }

private:
    std::string define(size_t number, const Formula & /*formula*/, std::string_view value) override {
        add("const int64_t size{} = {};", number, value);
        return fmt::format("size{}", number);
    }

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
