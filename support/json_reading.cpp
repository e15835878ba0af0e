#include "support/json_reading.h"

#include <cmath>
#include <set>

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

// The library's own parser searches an object for each field that it adds, and with a callback it searches
// again after each. That takes minutes for the header of a large weights file.
class DocumentBuilder final : public nlohmann::json_sax<Json> {
public:
    explicit DocumentBuilder(Json &document) : document_(document) {}

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(int64_t value) override { return add(value); }
    bool number_unsigned(uint64_t value) override { return add(value); }
    bool number_float(double value, const std::string & /*text*/) override { return add(value); }
    bool string(std::string &value) override { return add(value); }
    bool binary(Json::binary_t &value) override { return add(value); }
    bool start_object(size_t /*size*/) override { return open(Json::object()); }
    bool start_array(size_t /*size*/) override { return open(Json::array()); }
    bool end_object() override { return close(); }
    bool end_array() override { return close(); }

    bool key(std::string &key) override {
        if (!open_.back().keys.insert(key).second) {
            refuse("the field '{}' is repeated", excerpt(key));
        }
        open_.back().last_key = key;
        return true;
    }

    bool parse_error(size_t /*position*/, const std::string & /*token*/,
                     const Json::exception &error) override {
        refuse("not JSON: {}", printable(std::string_view(error.what()).substr(0, 240)));
    }

private:
    struct Container {
        Json value;
        std::set<std::string> keys = {};
        std::string last_key = {};
    };

    bool add(Json value) {
        if (open_.empty()) {
            document_ = std::move(value);
        } else if (Container &parent = open_.back(); parent.value.is_array()) {
            parent.value.push_back(std::move(value));
        } else {
            parent.value.get_ref<Json::object_t &>().emplace_back(parent.last_key, std::move(value));
        }
        return true;
    }

    bool open(Json empty) {
        constexpr size_t deepest = 16;
        if (open_.size() > deepest) {
            refuse("nested more than {} deep", deepest);
        }
        open_.push_back({std::move(empty)});
        return true;
    }

    bool close() {
        Json finished = std::move(open_.back().value);
        open_.pop_back();
        return add(std::move(finished));
    }

    Json &document_;
    std::vector<Container> open_;  // The outermost comes first.
};

}  // namespace

Json parse_object(std::string_view text) {
    Json json;
    DocumentBuilder builder(json);
    Json::sax_parse(require_utf8(text), &builder, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
    if (!json.is_object()) {
        refuse("expected a JSON object");
    }
    return json;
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

std::optional<Json> FieldReader::take(std::string_view name) {
    const auto found = unread_.find(asked_.emplace_back(name));
    if (found == unread_.end()) {
        return std::nullopt;
    }
    Json value = *found;
    unread_.erase(found);
    return value;
}

void FieldReader::refuse_unknown() const {
    if (!unread_.empty()) {
        const std::string name = unread_.begin().key();
        refuse("unknown field '{}'; {}", excerpt(name),
               suggestion(name, std::vector<std::string_view>(asked_.begin(), asked_.end())));
    }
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
