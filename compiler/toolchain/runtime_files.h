#pragma once

#include "support/embedded.h"

namespace tilewright {

// The sources of runtime/, and HalideRuntime.h.
std::span<const EmbeddedFile> runtime_files();

}  // namespace tilewright
