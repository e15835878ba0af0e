#include "cli/markup.h"

#include "support/json_reading.h"
#include "support/words.h"

namespace tilewright {

std::string markup_text(std::string_view text) {
    std::string escaped;
    // The trip through JSON replaces bytes that are not UTF-8.
    for (const char c : Json::parse(json_text(text)).get<std::string>()) {
        if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
            escaped += "&#" + std::to_string(c) + ';';
        } else {
            escaped += c >= 0 && c < ' ' && c != '\n' ? '?' : c;
        }
    }
    return escaped;
}

std::string csv_text(std::string_view text) {
    const std::string plain = printable(text);
    std::string quoted = trimmed(plain).find_first_of("=+-@") == 0 ? "\"'" : "\"";
    for (const char c : plain) {
        quoted.append(c == '"' ? 2 : 1, c);
    }
    return quoted + '"';
}

}  // namespace tilewright
