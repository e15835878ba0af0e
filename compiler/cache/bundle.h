// A few small files, held in memory by name.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "compiler/cache/cache.h"

namespace tilewright {

using Bundle = std::map<std::string, std::string>;

Bundle read_bundle(const std::filesystem::path &folder);

// Both add the identity of this build of the tool to the recipe.
std::optional<Bundle> find_bundle(const Cache &cache, const std::string &recipe);
void keep_bundle(const Cache &cache, const std::string &recipe, const Bundle &bundle);

}  // namespace tilewright
