#include "compiler/cache/identity.h"

#include <dlfcn.h>
#include <link.h>

#include <fmt/format.h>

#include "support/words.h"

namespace tilewright {

std::filesystem::path file_holding(const void *address) {
    Dl_info symbol{};
    link_map *object = nullptr;
    dladdr1(address, &symbol, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP);
    // The dynamic linker has no name for the main program.
    return object != nullptr && *object->l_name != 0 ? object->l_name : "/proc/self/exe";
}

// The program is hashed whole, since some packagers give every file the same date. Halide is too large for
// that.
std::string build_identity() {
    const std::string program = read_file(file_holding(reinterpret_cast<const void *>(&build_identity)));
    return fmt::format("{:016x} {}", std::hash<std::string>{}(program), file_identity(halide_library()));
}

std::string file_identity(const std::filesystem::path &file) {
    return fmt::format("{}@{}", file_size(file), last_write_time(file).time_since_epoch().count());
}

}  // namespace tilewright
