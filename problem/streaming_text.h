// The keys that the streaming ops have beside `input`, `dtype` and `layout`.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "problem/settings.h"

namespace tilewright {

inline constexpr auto reduction_words = std::to_array<Spelling<Reduce::Kind>>({
    {"sum", Reduce::sum},
    {"mean", Reduce::mean},
    {"product", Reduce::product},
    {"max", Reduce::max},
    {"min", Reduce::min},
    {"l1", Reduce::l1},
    {"l2", Reduce::l2},
    {"sum_square", Reduce::sum_square},
    {"log_sum", Reduce::log_sum},
    {"log_sum_exp", Reduce::log_sum_exp},
    {"argmax", Reduce::argmax},
    {"argmin", Reduce::argmin},
    {"argmax_last", Reduce::argmax_last},
    {"argmin_last", Reduce::argmin_last},
    {"inverse_rms", Reduce::inverse_rms},
    {"moments", Reduce::moments},
    {"softmax", Reduce::softmax},
});

// The problem already has its op, its input and its type.
void read_streaming(Settings &settings, Problem &problem);

// The keys in their canonical order. A key that has its default has an empty value.
using WrittenSettings = std::vector<std::pair<std::string_view, std::string>>;
WrittenSettings streaming_settings(const Problem &problem);

}  // namespace tilewright
