// The runtime's sources, which the tool carries so that it needs no file of its own at run time.
#pragma once

#include <span>
#include <string_view>

namespace tilewright {

struct EmbeddedFile {
    std::string_view path;
    std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();

}  // namespace tilewright
