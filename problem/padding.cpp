#include "problem/padding.h"

#include "problem/dynamic.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright {

std::vector<Padding> read_paddings(std::string_view text,
                                   const std::function<int64_t(std::string_view)> &read_number) {
    std::vector<Padding> paddings;
    for (const std::string_view entry : entries_of(text, ",x")) {
        const std::vector<std::string_view> ends = entries_of(entry, ":");
        if (ends.size() > 2) {
            refuse("'{}' is neither a number nor begin:end", excerpt(entry));
        }
        paddings.push_back({read_number(ends.front()), read_number(ends.back())});
    }
    return paddings;
}

std::vector<std::string> padding_texts(const std::vector<Padding> &paddings, const Keys &keys) {
    std::vector<std::string> entries;
    for (const Padding &padding : paddings) {
        const std::string begin = keys.number_text(padding.begin);
        const std::string end = keys.number_text(padding.end);
        entries.push_back(begin == end ? begin : fmt::format("{}:{}", begin, end));
    }
    return entries;
}

void allow_dynamic_padding(Op &op, std::vector<Padding> &paddings, RunTimeField field, Keys &keys) {
    const size_t rank = op.input.size();
    for (size_t i = 0; i < paddings.size(); ++i) {
        const std::string name = "padding_" + axis_name(rank, rank - paddings.size() + i);
        field.name = name + "_begin";
        keys.allow_dynamic(paddings[i].begin, field);
        field.name = name + "_end";
        keys.allow_dynamic(paddings[i].end, field);
    }
}

void check_padding_fits(const Op &op, Padding padding, PadMode mode, int64_t extent) {
    const auto setting = [&] { return key_text(op, "padding"); };
    const int64_t widest = std::max(padding.begin, padding.end);
    if (padding.begin + extent + padding.end > max_axis_extent) {
        refuse("{}: too large; a padded axis holds at most {} elements", setting(), max_axis_extent);
    }
    const int64_t kept = extent + std::min<int64_t>(padding.begin, 0) + std::min<int64_t>(padding.end, 0);
    if (padding.begin + extent + padding.end < 1 || (mode == PadMode::constant && kept < 0)) {
        refuse("{}: crops away a whole axis of {}", setting(), extent);
    }
    if (mode == PadMode::reflect && widest >= extent) {
        refuse("{}: a reflect pad must be smaller than its axis, which is {}", setting(), extent);
    }
    if (mode == PadMode::symmetric && widest > extent) {
        refuse("{}: a symmetric pad must be no wider than its axis, which is {}", setting(), extent);
    }
    if (mode == PadMode::circular && widest > kept) {
        refuse("{}: a circular pad must be no wider than its axis, which is {}{}", setting(),
               std::max<int64_t>(kept, 0), kept < extent ? " after cropping" : "");
    }
}

void add_padding_rules(std::vector<ShapeRule> &rules, BasicPadding<Size> padding, PadMode mode, Size extent) {
    const auto [before, after] = padding;
    const Size widest = greater(before, after);
    const Size kept = extent + lesser(before, 0) + lesser(after, 0);
    rules.push_back({at_most(before + extent + after, max_axis_extent), "TW_TOO_LARGE"});
    const Size fits = mode == PadMode::constant    ? at_most(0, kept)
                      : mode == PadMode::reflect   ? below(widest, extent)
                      : mode == PadMode::symmetric ? at_most(widest, extent)
                      : mode == PadMode::circular  ? at_most(widest, kept)
                                                   : Size(1);
    rules.push_back({below(0, before + extent + after) * fits, "TW_BAD_PADDING"});
}

int64_t guess_padding(const Guesser &guesser, Padding &padding, int64_t room) {
    return std::abs(guesser.guess(padding.begin, room)) + std::abs(guesser.guess(padding.end, room)) + 1;
}

int64_t room_along(const Guesser &guesser, const int64_t &extent) {
    return guesser.is_bare(extent) || extent > 2 ? 1 : 0;
}

}  // namespace tilewright
