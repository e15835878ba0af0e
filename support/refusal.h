#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace tilewright {

// Input that we decline, as opposed to a fault of ours. The message is one line that names the key, the value
// and the rule.
class Refusal : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args &&...args) {
    throw Refusal(fmt::format(format, std::forward<Args>(args)...));
}

// Runs `action`, and says where any refusal came from.
template <typename Action>
auto refusing_at(std::string_view place, Action &&action) {
    try {
        return std::forward<Action>(action)();
    } catch (const Refusal &refusal) {
        if (place.empty()) {
            throw;
        }
        refuse("{}: {}", place, refusal.what());
    }
}

template <typename Action>
bool is_accepted(Action &&action) {
    try {
        std::forward<Action>(action)();
        return true;
    } catch (const Refusal &) {
        return false;
    }
}

}  // namespace tilewright
