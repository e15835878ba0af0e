// A file that the build turns into data (see cmake/Embed.cmake), so that the tool needs none at run time.
#pragma once

#include <span>
#include <string_view>

namespace tilewright {

struct EmbeddedFile {
    std::string_view path;
    std::string_view text;
};

}  // namespace tilewright
