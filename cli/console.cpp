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

}  // namespace tilewright
