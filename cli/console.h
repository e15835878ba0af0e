// What the verbs say on standard error.
#pragma once

#include <string>
#include <string_view>

namespace tilewright {

// Replaces the last status line. Silent unless standard error is a terminal.
void show_status(std::string_view text);
void show_progress(size_t done, size_t total, std::string_view what);

// Prints one line, which starts with the tool's name.
void warn(std::string_view message);

// A refusal may quote input of any length. This cuts the middle out of a long one, and so keeps the key at
// its start and the rule at its end.
std::string abridged(std::string_view refusal);

}  // namespace tilewright
