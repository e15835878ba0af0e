// Small tools for text that people type.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// Splits a command by a shell's rules for spaces, quotes and backslashes, but expands nothing. Refuses a
// quote that is left open.
std::vector<std::string> shell_words(std::string_view text);

// Text made safe for one line of a terminal: control characters are escaped.
std::string printable(std::string_view text);

// The same as `printable`, but long text is cut short.
std::string excerpt(std::string_view text);

// Returns "did you mean 'x'?" if one of `choices` is close to `word`, and otherwise "expected x, y or z".
std::string suggestion(std::string_view word, std::span<const std::string_view> choices);

std::string counted(int64_t count, std::string_view noun);  // "1 row", "2 rows".
std::string bytes_text(int64_t bytes);

// Passes text through, but refuses UTF-16 and binary data by name, since their garbled words would explain
// nothing.
std::string_view require_utf8(std::string_view text);

// The bytes of a file that the user named. Refuses one that cannot be read.
std::string read_file(const std::filesystem::path &path);

}  // namespace tilewright
