// The two forms in which plans are explained: labelled rows, and a nest of loops.
#pragma once

#include <string>

#include <fmt/format.h>

#include "problem/size.h"

namespace tilewright {

inline std::string row(std::string_view label, std::string_view text) {
    return fmt::format("  {:<12}{}\n", label, text);
}

// Builds the text of a loop nest, and leaves out the loops that run only once.
class Nest {
public:
    void line(std::string_view text) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, text); }

    void loop(Size count, std::string_view what, std::string_view keyword = "for") {
        if (!count.is_known() || count > 1) {
            line(fmt::format("{} {} {}:", keyword, count.is_known() ? std::to_string(count) : "?", what));
            ++depth_;
        }
    }

    int depth() const { return depth_; }
    void return_to(int depth) { depth_ = depth; }
    const std::string &text() const { return text_; }

private:
    std::string text_ = "\nloops\n";
    int depth_ = 1;
};

}  // namespace tilewright
