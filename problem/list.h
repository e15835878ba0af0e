// List files: one `name: problem` a line, with `#` comments.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "problem/problem.h"
#include "problem/text.h"

namespace tilewright {

struct ListEntry {
    std::string name;
    Problem problem;
    std::string place;  // "FILE:LINE", for messages.
};

using ProblemParser = std::function<Problem(std::string_view)>;

// Refuses the whole list at its first bad line. `origin` names the text in messages.
std::vector<ListEntry> parse_list(std::string_view text, std::string_view origin,
                                  const ProblemParser &parse = parse_problem);
std::vector<ListEntry> read_list(const std::filesystem::path &path,
                                 const ProblemParser &parse = parse_problem);

// Lines end in LF, CRLF or CR. A line's content lacks its comment, and the blanks around it.
std::vector<std::string_view> lines_of(std::string_view text);
std::string_view content_of(std::string_view line);

// Refuses a name that is not a C identifier.
void check_identifier(std::string_view name);

}  // namespace tilewright
