// Refuses a problem that is too large to try on this machine, before any time is spent on it.
#pragma once

#include "problem/list.h"

namespace tilewright {

// What a command holds at its peak, counted in copies of a problem's tensors.
struct Copies {
    int stored = 0;    // Of every tensor, as the kernel sees it.
    int operands = 0;  // These two are in f32, whatever the problem's type.
    int results = 0;
    bool has_reference = false;
};

inline constexpr Copies copies_to_check = {.stored = 2, .operands = 2, .results = 1, .has_reference = true};
inline constexpr Copies copies_to_time = {.stored = 1, .operands = 0, .results = 2, .has_reference = true};
inline constexpr Copies copies_to_run = {.stored = 1, .operands = 1, .results = 2};
inline constexpr Copies copies_to_run_and_compare = {
    .stored = 1, .operands = 1, .results = 2, .has_reference = true};

// The limit is the machine's memory and swap, or what the process's control group or resource limits allow.
void require_memory(std::span<const ListEntry> entries, Copies copies);

}  // namespace tilewright
