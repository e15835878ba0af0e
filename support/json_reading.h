// What the readers of our JSON formats share. Each function refuses what it cannot take, by name.
#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace tilewright {

using Json = nlohmann::ordered_json;

// Comments are allowed; a repeated field is not.
Json parse_object(std::string_view text);

// A file without a version is of the first.
void check_version(const Json &object, int latest);

const Json &field_of(const Json &object, const std::string &key);

std::string read_string(const Json &value, std::string_view key);
int64_t read_integer(const Json &value, std::string_view key, int64_t least, int64_t most);
double read_number(const Json &value, std::string_view key, double least, double most);
double read_size(const Json &value, std::string_view key);  // Any number but a negative one.

// Never throws: bytes that are not UTF-8 are replaced. A negative `indent` gives one line.
std::string json_text(const Json &json, int indent = 2);

}  // namespace tilewright
