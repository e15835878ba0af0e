// Reads no more of a file than its reader can take. A pipe or a device may never end.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

namespace tilewright {

// Refuses a file that cannot be read.
std::ifstream open_input(const std::filesystem::path &path);

// Gives fewer bytes only if the input ends first. Memory is taken as they arrive, so `count` may be any
// number.
std::string read_bytes(std::istream &input, size_t count);

// The whole file, or nothing if it is longer than `most_bytes`.
std::optional<std::string> read_file_within(const std::filesystem::path &path, size_t most_bytes);

}  // namespace tilewright
