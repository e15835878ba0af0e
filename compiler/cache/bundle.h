// A few small files, held in memory by name.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace tilewright {

using Bundle = std::map<std::string, std::string>;

Bundle read_bundle(const std::filesystem::path &folder);

// These convert a bundle to one string and back. The string starts with a digest of the rest, and
// `deserialised` returns nothing if that does not match.
std::string serialised(const Bundle &bundle);
std::optional<Bundle> deserialised(std::string_view bytes);

}  // namespace tilewright
