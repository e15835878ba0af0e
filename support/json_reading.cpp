#include "support/json_reading.h"

#include <cmath>
#include <set>

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {

Json parse_object(std::string_view text) {
    constexpr int deepest = 16;
    std::vector<std::set<std::string>> keys;  // The keys seen so far in each enclosing object.
    const auto watch = [&](int depth, Json::parse_event_t event, const Json &parsed) {
        if (depth > deepest) {
            refuse("nested more than {} deep", deepest);
        }
        if (event == Json::parse_event_t::object_start) {
            keys.emplace_back();
        } else if (event == Json::parse_event_t::object_end) {
            keys.pop_back();
        } else if (event == Json::parse_event_t::key &&
                   !keys.back().insert(parsed.get<std::string>()).second) {
            refuse("the field '{}' is repeated", excerpt(parsed.get<std::string>()));
        }
        return true;
    };
    try {
        Json json = Json::parse(require_utf8(text), watch, true, true);
        if (!json.is_object()) {
            refuse("expected a JSON object");
        }
        return json;
    } catch (const Json::exception &error) {
        refuse("not JSON: {}", printable(std::string_view(error.what()).substr(0, 240)));
    }
}

void check_version(const Json &object, int latest) {
    if (const Json version = object.value("version", Json(1)); version != latest) {
        refuse("version={}: this release reads version {}", excerpt(json_text(version, -1)), latest);
    }
}

const Json &field_of(const Json &object, const std::string &key) {
    if (!object.is_object() || !object.contains(key)) {
        refuse("the field '{}' is missing", key);
    }
    return object[key];
}

std::string read_string(const Json &value, std::string_view key) {
    if (!value.is_string()) {
        refuse("{}={}: must be a string", key, excerpt(json_text(value, -1)));
    }
    return value.get<std::string>();
}

int64_t read_integer(const Json &value, std::string_view key, int64_t least, int64_t most) {
    const double number = value.is_number() ? value.get<double>() : NAN;
    if (number != std::floor(number) || number < static_cast<double>(least) ||
        number > static_cast<double>(most)) {
        refuse("{}={}: must be a whole number from {} to {}", key, excerpt(json_text(value, -1)), least,
               most);
    }
    return static_cast<int64_t>(number);
}

double read_number(const Json &value, std::string_view key, double least, double most) {
    if (!value.is_number() || value.get<double>() < least || value.get<double>() > most) {
        refuse("{}={}: must be a number from {:g} to {:g}", key, excerpt(json_text(value, -1)), least, most);
    }
    return value.get<double>();
}

double read_size(const Json &value, std::string_view key) {
    if (!value.is_number() || value.get<double>() < 0) {
        refuse("{}={}: must be a number, and not negative", key, excerpt(json_text(value, -1)));
    }
    return value.get<double>();
}

std::string json_text(const Json &json, int indent) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tilewright
