// What a library for the web has in place of a header: a JavaScript module, and its types.
#pragma once

#include "compiler/emit/network.h"

namespace tilewright {

// All that differs between two libraries' modules. The rest is the code of runtime/web/.
struct WebInterface {
    std::vector<std::string>
        modules;              // The files of runtime/web/ that call the library, each after those it uses.
    std::string description;  // JSON, as the last of them takes it.
    std::string types;        // The TypeScript that follows their own.
    std::string source;       // More C, to follow the wrapper.
    std::vector<std::string> functions;  // Those that it defines.
};

WebInterface web_interface(const PlannedNetwork &network, int64_t weights_file_bytes);
WebInterface web_interface(std::span<const Kernel> kernels);

// The texts of NAME.mjs and NAME.d.mts. The sizes are those of the two wasm modules.
std::string web_module_text(const std::string &name, const WebInterface &web, size_t plain_bytes,
                            size_t relaxed_bytes);
std::string web_types_text(const WebInterface &web);

// Joins modules that import only from each other into one file's text, which exports nothing.
std::string joined_modules(const std::vector<std::string_view> &texts);

}  // namespace tilewright
