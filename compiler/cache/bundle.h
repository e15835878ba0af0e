// A few small files, held in memory by name.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace tilewright {

using Bundle = std::map<std::string, std::string>;

Bundle read_bundle(const std::filesystem::path &folder);

// To and from one string, which carries its own digest. Empty if that does not match.
std::string serialised(const Bundle &bundle);
std::optional<Bundle> deserialised(std::string_view bytes);

}  // namespace tilewright
