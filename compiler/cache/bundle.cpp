#include "compiler/cache/bundle.h"

#include <nlohmann/json.hpp>

#include "compiler/cache/identity.h"
#include "support/words.h"

namespace tilewright {
namespace {

std::string whole_recipe(const std::string &recipe) {
    static const std::string build = build_identity();
    return build + '\n' + recipe;
}

}  // namespace

Bundle read_bundle(const std::filesystem::path &folder) {
    Bundle bundle;
    for (const std::filesystem::path &file : std::filesystem::directory_iterator(folder)) {
        bundle[file.filename()] = read_file(file);
    }
    return bundle;
}

std::optional<Bundle> find_bundle(const Cache &cache, const std::string &recipe) {
    const std::optional<Cache::Found> found =
        cache.folder().empty() ? std::nullopt : cache.find(whole_recipe(recipe));
    return found ? std::optional(nlohmann::json::from_msgpack(found->content).get<Bundle>()) : std::nullopt;
}

void keep_bundle(const Cache &cache, const std::string &recipe, const Bundle &bundle) {
    if (!cache.folder().empty()) {
        std::string content;
        nlohmann::json::to_msgpack(bundle, content);
        cache.keep(whole_recipe(recipe), content);
    }
}

}  // namespace tilewright
