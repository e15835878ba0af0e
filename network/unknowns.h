// The extents that a network leaves to run time, and what they must satisfy.
//
// Most are *fields* of the shape struct, which the caller gives. Others are *found* in the data during a
// call, and may be zero. A size's *stage* is the number of findings that must be made before it is known.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "network/polynomial.h"
#include "problem/dynamic.h"
#include "problem/padding.h"
#include "problem/size_bounds.h"

namespace tilewright::network {

class Unknowns {
public:
    void declare(std::string_view name, int64_t typical);
    // Gives a formula a name that later ones can use, so that they need not spell it out again and again.
    void define(std::string_view name, std::string_view formula);

    // Declares a size that is found, and returns its number. It has a limit of its own, or else gets a field
    // for the most that the caller allows, which is a *capacity*.
    int declare_found(std::string_view name, Size typical, std::optional<Size> most);

    int64_t count() const { return std::ssize(typical_); }  // Of the fields.
    bool is_capacity(int64_t field) const { return std::ranges::count(found_, field, &Found::capacity) > 0; }
    static Size size(int64_t index) { return Size::given(index, 1); }
    static std::optional<int64_t> index_of(Size size);  // Empty unless the size is just one unknown.

    // A list of values has the fields first, and the found sizes from this index on.
    static constexpr int64_t first_found = 32;
    struct Found {
        std::string name;
        Size most;
        std::optional<int64_t> capacity = {};  // The field that `most` is.
    };
    const std::vector<Found> &found() const { return found_; }
    int stage(Size size) const;
    int stage(const Sizes &sizes) const;

    // Gives a list of the fields' values room for the found sizes, which start at their typical values.
    Shape with_found(Shape fields) const;

    // Whatever is found, the size lies within these formulas of the fields.
    SizeRange range(Size size) const;

    // Kernels are planned, and buffers ordered, for the typical values.
    const Shape &typical_values() const { return typical_; }
    int64_t typical(Size size) const { return value_at(size, found_.empty() ? typical_ : all_typical_); }
    Shape typical(const Sizes &sizes) const {
        return value_at(sizes, found_.empty() ? typical_ : all_typical_);
    }

    // The network's functions return `status` unless the truth holds. Returns whether it typically does.
    [[nodiscard]] bool require(Size truth, std::string_view status = "TW_BAD_SIZE");
    const std::vector<ShapeRule> &rules() const { return rules_; }
    const std::vector<ShapeRule> &rules_of_found() const {
        return rules_of_found_;
    }  // `rules` has none of these.

    // A kernel's tensors have fewer than 2^31 elements. That binds only those that are whole, so such a rule
    // need not hold even at the typical sizes. This returns false only if it must, and does not.
    [[nodiscard]] bool require_flat(Size truth);
    const std::set<size_t> &flat_rules() const { return flat_rules_; }  // Their places among the `rules`.

    // The unknowns of a stage, which has three more fields: the rows of a band, and the padding that they
    // meet.
    static constexpr int64_t band_fields = 3;
    bool has_room_for_band() const { return count() + band_fields <= first_found; }
    Unknowns for_band(int64_t rows, Padding padding) const;
    Size band_rows() const { return size(count() - band_fields); }
    BasicPadding<Size> band_padding() const {
        return {Size::given(count() - 2, 0), Size::given(count() - 1, 0)};
    }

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
    std::map<std::string, Size, std::less<>> named_;  // The formulas that have names, and the found sizes.
    std::vector<Found> found_;
    std::vector<SizeRange> ranges_;  // Of the found sizes.
    Shape all_typical_;
    mutable std::map<const Formula *, int> stages_;
    std::vector<ShapeRule> rules_, rules_of_found_;
    std::set<size_t> flat_rules_;
    std::set<const Formula *> required_;  // The rules' truths.
};

}  // namespace tilewright::network
