#include "compiler/cache/bundle.h"

#include <nlohmann/json.hpp>

#include "support/digest.h"
#include "support/words.h"

namespace tilewright {

Bundle read_bundle(const std::filesystem::path &folder) {
    Bundle bundle;
    for (const std::filesystem::path &file : std::filesystem::directory_iterator(folder)) {
        bundle[file.filename()] = read_file(file);
    }
    return bundle;
}

std::string serialised(const Bundle &bundle) {
    std::string body;
    nlohmann::json::to_msgpack(bundle, body);
    return digest_of(body) + body;
}

std::optional<Bundle> deserialised(std::string_view bytes) {
    const std::string_view body = bytes.substr(std::min(digest_of("").size(), bytes.size()));
    return bytes.starts_with(digest_of(body)) && !body.empty()
               ? std::optional(nlohmann::json::from_msgpack(body).get<Bundle>())
               : std::nullopt;
}

}  // namespace tilewright
