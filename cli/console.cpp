#include "cli/console.h"

#include <unistd.h>

#include <cstdio>

#include <fmt/format.h>

namespace tilewright {

void show_status(std::string_view text) {
    std::fflush(stdout);
    if (isatty(STDERR_FILENO) != 0) {
        std::fputs(fmt::format("\r\x1b[K{:.79}", text).c_str(), stderr);
    }
}

void show_progress(size_t done, size_t total, std::string_view what) {
    constexpr size_t bar_width = 24;
    const size_t filled = bar_width * done / total;
    show_status(done < total ? fmt::format("{} [{:#<{}}{:<{}}] {}/{}", what, "", filled, "",
                                           bar_width - filled, done, total)
                             : "");
}

void warn(std::string_view message) {
    show_status("");
    std::fputs(fmt::format("tilewright: {}\n", message).c_str(), stderr);
}

std::string abridged(std::string_view refusal) {
    constexpr size_t longest = 600;
    constexpr size_t kept_at_each_end = 120;
    if (refusal.size() <= longest) {
        return std::string(refusal);
    }
    const auto character_start = [&](size_t at) {
        while (at > 0 && (refusal[at] & 0xc0) == 0x80) {  // These bytes continue a UTF-8 character.
            --at;
        }
        return at;
    };
    return fmt::format("{}...{}", refusal.substr(0, character_start(kept_at_each_end)),
                       refusal.substr(character_start(refusal.size() - kept_at_each_end)));
}

}  // namespace tilewright
