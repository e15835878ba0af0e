// What the readers of our JSON formats share. Each function refuses a bad value with a message that names its
// key.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace tilewright {

using Json = nlohmann::ordered_json;

// Parses text that holds one JSON object. Comments are allowed, but a repeated field is refused.
Json parse_object(std::string_view text);

// Refuses any version but `latest`. An object that has no `version` field counts as version 1.
void check_version(const Json &object, int latest);

const Json &field_of(const Json &object, const std::string &key);

// Hands out an object's fields, so that a misspelt one is refused and not passed over.
class FieldReader {
public:
    explicit FieldReader(Json object) : unread_(std::move(object)) {}

    std::optional<Json> take(std::string_view name);

    // Refuses a field that is left, and suggests one of the names that were asked for.
    void refuse_unknown() const;

private:
    Json unread_;
    std::vector<std::string> asked_;
};

std::string read_string(const Json &value, std::string_view key);
int64_t read_integer(const Json &value, std::string_view key, int64_t least, int64_t most);
double read_number(const Json &value, std::string_view key, double least, double most);
double read_size(const Json &value, std::string_view key);  // Refuses a negative number.

// Never throws: bytes that are not UTF-8 are replaced. A negative `indent` gives one line.
std::string json_text(const Json &json, int indent = 2);

}  // namespace tilewright
