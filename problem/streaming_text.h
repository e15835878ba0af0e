// The keys that the streaming ops have beside `input`, `dtype` and `layout`.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "problem/settings.h"

namespace tilewright {

// The problem already has its op, its input and its type.
void read_streaming(Settings &settings, Problem &problem);

// The keys in their canonical order. A key that has its default has an empty value.
using WrittenSettings = std::vector<std::pair<std::string_view, std::string>>;
WrittenSettings streaming_settings(const Problem &problem);

}  // namespace tilewright
