// Users' text, made to stay text.
#pragma once

#include <string>
#include <string_view>

namespace tilewright {

// For HTML and XML, between tags or in a quoted attribute.
std::string markup_text(std::string_view text);

// Quoted, and never a formula to a spreadsheet.
std::string csv_text(std::string_view text);

}  // namespace tilewright
