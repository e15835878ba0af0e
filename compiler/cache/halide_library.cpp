#include <Halide.h>

#include "compiler/cache/elf.h"

namespace tilewright {

std::filesystem::path halide_library() {
    return file_holding(reinterpret_cast<const void *>(&Halide::get_host_target));
}

}  // namespace tilewright
