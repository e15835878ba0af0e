// C functions whose length grows with a network.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/emit/c_block.h"
#include "network/unknowns.h"

namespace tilewright {

// A static function that returns a status. The time that a C compiler takes grows much faster than a
// function's length, so the statements are dealt out to short functions, and this one calls them in turn.
// They can share only what the parameters point to.
class LongFunction {
public:
    struct Parameter {
        std::string type, name;
    };

    LongFunction(std::string name, std::vector<Parameter> parameters)
        : name_(std::move(name)), parameters_(std::move(parameters)) {}

    template <typename... Args>
    void add(fmt::format_string<Args...> format, Args &&...args) {
        statements_.push_back(fmt::format(format, std::forward<Args>(args)...));
    }

    void add_each(const std::ranges::range auto &statements) {
        statements_.insert(statements_.end(), statements.begin(), statements.end());
    }

    // The function returns the call's status, unless that is TW_OK.
    void add_checked(std::string_view call) { statements_.push_back(checked(call)); }

    static std::string checked(std::string_view call) {
        return fmt::format("if ((status = {}) != TW_OK) return status;", call);
    }

    std::string text() const {
        constexpr size_t part_statements = 64;
        std::vector<std::string> declarations;
        std::vector<std::string> names;
        for (const auto &[type, name] : parameters_) {
            declarations.push_back(type + name);
            names.push_back(name);
        }
        const auto definition = [&](std::string_view name, std::span<const std::string> statements) {
            return fmt::format(
                "__attribute__((noinline)) static tw_status {}({}) {{\n"
                "tw_status status = TW_OK;\n{}\nreturn status;\n}}\n",
                name, fmt::join(declarations, ", "), fmt::join(statements, "\n"));
        };
        std::string parts;
        std::vector<std::string> calls;
        for (std::span rest = statements_; !rest.empty();) {
            const std::string part = fmt::format("{}_part_{}", name_, calls.size());
            const size_t count = std::min(rest.size(), part_statements);
            parts += definition(part, rest.first(count));
            calls.push_back(checked(fmt::format("{}({})", part, fmt::join(names, ", "))));
            rest = rest.subspan(count);
        }
        return parts + definition(name_, calls);
    }

private:
    std::string name_;
    std::vector<Parameter> parameters_;
    std::vector<std::string> statements_;
};

// All of a network's formulas. Their values are stored in `given`, after those of the unknowns and of a band,
// where every part of the other functions finds them. There is a function to do that for each stage.
class SizeTable : public Formulas {
public:
    explicit SizeTable(const network::Unknowns &unknowns)
        : unknowns_(unknowns),
          first_(std::max<size_t>(unknowns.with_found(unknowns.typical_values()).size(),
                                  unknowns.count() + network::Unknowns::band_fields)),
          entries_(first_) {
        for (size_t stage = 0; stage <= unknowns.found().size(); ++stage) {
            functions_.push_back({function_of(stage), {{"int64_t *", "given"}}});
        }
    }

    static std::string function_of(size_t stage) { return fmt::format("tw_work_out_sizes_{}", stage); }
    size_t entries() const { return entries_; }

    std::string text() const {
        std::string all;
        for (const LongFunction &function : functions_) {
            all += function.text();
        }
        return all;
    }

private:
    std::string define(size_t number, const Formula &formula, std::string_view value) override {
        entries_ = first_ + number + 1;
        functions_[unknowns_.stage(Sizes(formula.operands.begin(), formula.operands.end()))].add(
            "given[{}] = {};", first_ + number, value);
        return fmt::format("given[{}]", first_ + number);
    }

    const network::Unknowns &unknowns_;
    size_t first_, entries_;
    std::vector<LongFunction> functions_;
};

}  // namespace tilewright
