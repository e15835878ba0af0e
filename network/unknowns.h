// The extents that a network leaves to run time, and what they must satisfy.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "network/polynomial.h"
#include "problem/dynamic.h"

namespace tilewright::network {

class Unknowns {
public:
    void declare(std::string_view name, int64_t typical);
    // Gives a formula a name that later ones can use, so that they need not spell it out again and again.
    void define(std::string_view name, std::string_view formula);

    int64_t count() const { return std::ssize(typical_); }
    static Size size(int64_t index) { return Size::given(index, 1); }

    // Kernels are planned, and buffers ordered, for the typical values.
    const Shape &typical_values() const { return typical_; }
    int64_t typical(Size size) const { return value_at(size, typical_); }
    Shape typical(const Sizes &sizes) const { return value_at(sizes, typical_); }

    // The network's functions return `status` unless the truth holds. Returns whether it typically does.
    [[nodiscard]] bool require(Size truth, std::string_view status = "TW_BAD_SIZE");
    const std::vector<ShapeRule> &rules() const { return rules_; }

    // A size is written as an integer, or as a formula in braces, such as {2*(height/2)+1}.
    Size parse(std::string_view text);
    Sizes parse_shape(std::string_view text);
    std::string text(Size size) const;  // A formula that is too long for anyone to read is a `?`.
    std::string shape_text(const Sizes &shape) const;
    // Ends the refusal of a truth that does not hold, by naming the typical sizes that it follows from.
    std::string at_typical_sizes(Size truth) const;

private:
    class Parser;
    void check_name(std::string_view name) const;
    std::string formula_text(Size size) const;

    std::vector<std::string> names_;
    std::vector<int64_t> typical_;
    std::map<std::string, Size, std::less<>> formulas_;
    std::vector<ShapeRule> rules_;
    std::set<const Formula *> required_;  // The rules' truths.
};

}  // namespace tilewright::network
