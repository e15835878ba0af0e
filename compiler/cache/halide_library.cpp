// This is apart from identity.cpp because <link.h> defines macros that collide with Halide's names.
#include <Halide.h>

#include "compiler/cache/identity.h"

namespace tilewright {

std::filesystem::path halide_library() {
    return file_holding(reinterpret_cast<const void *>(&Halide::get_host_target));
}

}  // namespace tilewright
