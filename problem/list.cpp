#include "problem/list.h"

#include <algorithm>
#include <map>

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {

std::vector<std::string_view> lines_of(std::string_view text) {
    std::vector<std::string_view> lines;
    for (std::string_view line : split(text, "\n")) {
        line.remove_suffix(line.ends_with('\r') ? 1 : 0);
        const std::vector<std::string_view> pieces = split(line, "\r");
        lines.insert(lines.end(), pieces.begin(), pieces.end());
    }
    return lines;
}

// Lists that were joined with `cat` have a byte-order mark at the start of any line.
std::string_view content_of(std::string_view line) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    line.remove_prefix(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    return trimmed(line.substr(0, line.find('#')));
}

void check_identifier(std::string_view name) {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const auto is_allowed = [&](char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z'); };
    if (name.empty() || is_digit(name.front()) || !std::ranges::all_of(lowercase(name), is_allowed)) {
        refuse("the name '{}' is not a C identifier: use letters, digits and _, and start with a letter",
               excerpt(name));
    }
}

std::vector<ListEntry> parse_list(std::string_view text, std::string_view origin,
                                  const ProblemParser &parse) {
    refusing_at(origin, [&] { require_utf8(text); });
    std::vector<ListEntry> entries;
    std::map<std::string_view, int> line_of_name;
    int number = 0;
    for (const std::string_view raw : lines_of(text)) {
        const std::string place = fmt::format("{}:{}", origin, ++number);
        const std::string_view line = content_of(raw);
        if (line.empty()) {
            continue;
        }
        refusing_at(place, [&] {
            const size_t colon = line.find_first_of(":=");
            if (colon == std::string_view::npos || line[colon] != ':') {
                refuse("the line has no name; write 'name: problem'");
            }
            const std::string_view name = trimmed(line.substr(0, colon));
            check_identifier(name);
            if (const auto [first, is_new] = line_of_name.emplace(name, number); !is_new) {
                refuse("the name '{}' is already used on line {}", name, first->second);
            }
            entries.push_back({std::string(name), parse(line.substr(colon + 1)), place});
        });
    }
    if (entries.empty()) {
        refuse("{}: the list holds no problem", origin);
    }
    return entries;
}

std::vector<ListEntry> read_list(const std::filesystem::path &path, const ProblemParser &parse) {
    return parse_list(read_file(path), printable(path.string()), parse);
}

}  // namespace tilewright
