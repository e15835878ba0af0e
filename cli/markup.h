// These escape what users typed, so that it stays text in the files that we write.
#pragma once

#include <string>
#include <string_view>

namespace tilewright {

// The result is safe in HTML and XML, between tags or in a quoted attribute.
std::string markup_text(std::string_view text);

// The result is a quoted CSV field, which no spreadsheet will take for a formula.
std::string csv_text(std::string_view text);

}  // namespace tilewright
