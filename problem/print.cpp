#include <algorithm>

#include <fmt/ranges.h>

#include "problem/dynamic.h"
#include "problem/text.h"

namespace tilewright {
namespace {

class KeyPrinter : public Keys {
public:
    struct Written {
        std::string_view name;
        std::string value;
        bool is_default = false;
    };

    explicit KeyPrinter(const Op &op) {
        for (const Number &number : dynamic_numbers(op)) {
            marked_[number.value] = op.dynamic.at(number.slot) ? fmt::format("?{}", *number.value) : "?";
        }
        visit_keys(const_cast<Op &>(op), *this);
    }

    void key(const Key &key) override {
        const std::string value = key.write();
        written.push_back({key.name, value, value == key.unstated});
    }

    std::string number_text(const int64_t &number) const override {
        return marked_.contains(&number) ? marked_.at(&number) : std::to_string(number);
    }

    std::vector<Written> written;

private:
    std::map<const int64_t *, std::string> marked_;
};

}  // namespace

std::string to_text(const Op &op) {
    // Other keys take their defaults from these, so they are read early, but they are printed last.
    constexpr auto last_keys = std::to_array<std::string_view>({"dtype", "layout", "output_layout", "math"});
    std::string first(op.name());
    std::string last;
    const KeyPrinter printer(op);
    for (const auto &[name, value, is_default] : printer.written) {
        std::string &text = std::ranges::count(last_keys, name) == 0 ? first : last;
        text += is_default ? "" : fmt::format(" {}={}", name, value);
    }
    return first + last;
}

std::string key_text(const Op &op, std::string_view name) {
    const KeyPrinter printer(op);
    const auto key = std::ranges::find(printer.written, name, &KeyPrinter::Written::name);
    return fmt::format("{}={}", name, key == printer.written.end() ? "" : excerpt(key->value));
}

std::string shape_text(const Shape &shape) {
    return fmt::to_string(fmt::join(shape, "x"));
}

}  // namespace tilewright
