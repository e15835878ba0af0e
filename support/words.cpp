#include "support/words.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include <fmt/ranges.h>

#include "support/input.h"
#include "support/refusal.h"

namespace tilewright {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i < row.size(); ++i) {
            const size_t substituted = diagonal + (letter == to[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({substituted, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n\v\f";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lowercase(std::string_view text) {
    std::string lower(text);
    for (char &c : lower) {
        c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return lower;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
        end = text.find_first_of(separators);
        pieces.push_back(text.substr(0, end));
    }
    return pieces;
}

std::vector<std::string> shell_words(std::string_view text) {
    std::vector<std::string> words;
    bool is_in_word = false;
    char quote = 0;
    for (size_t i = 0; i < text.size(); ++i) {
        const char letter = text[i];
        if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
            is_in_word = false;
            continue;
        }
        if (!std::exchange(is_in_word, true)) {
            words.emplace_back();
        }
        const bool escapes = letter == '\\' && i + 1 < text.size() &&
                             (quote == 0 || (quote == '"' && text.find_first_of("\"\\$`", i + 1) == i + 1));
        if (escapes) {
            words.back() += text[++i];
        } else if (quote == 0 && (letter == '\'' || letter == '"')) {
            quote = letter;
        } else if (letter == quote) {
            quote = 0;
        } else {
            words.back() += letter;
        }
    }
    if (quote != 0) {
        refuse("a quote is left open in {}", excerpt(trimmed(text)));
    }
    return words;
}

std::string printable(std::string_view text) {
    std::string safe;
    for (const unsigned char c : text) {
        safe += c < ' ' || c == 0x7f ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
    }
    return safe;
}

std::string excerpt(std::string_view text) {
    constexpr size_t longest = 80;
    return printable(text.substr(0, longest)) + (text.size() > longest ? "..." : "");
}

std::string suggestion(std::string_view word, std::span<const std::string_view> choices) {
    const auto distance = [&](std::string_view choice) {
        const bool abbreviates = word.size() >= 3 && choice.starts_with(word);
        return abbreviates ? size_t{2} : edit_distance(word, choice);
    };
    const std::string_view nearest = std::ranges::min(choices, {}, distance);
    if (distance(nearest) <= std::max<size_t>(word.size() > 3 ? 2 : 1, word.size() / 3)) {
        return fmt::format("did you mean '{}'?", nearest);
    }
    if (choices.size() == 1) {
        return fmt::format("expected {}", nearest);
    }
    return fmt::format("expected {} or {}", fmt::join(choices.first(choices.size() - 1), ", "),
                       choices.back());
}

std::string counted(int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string bytes_text(int64_t bytes) {
    const double kib = static_cast<double>(bytes) / 1024;
    return kib < 1     ? fmt::format("{} B", bytes)
           : kib < 1e4 ? fmt::format("{:.1f} KiB", kib)
                       : fmt::format("{:.1f} MiB", kib / 1024);
}

std::string_view require_utf8(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) {
        refuse("the file is UTF-16 or binary; save it as UTF-8");
    }
    return text;
}

std::string read_file(const std::filesystem::path &path) {
    std::ifstream file = open_input(path);
    return read_bytes(file, SIZE_MAX);
}

}  // namespace tilewright
