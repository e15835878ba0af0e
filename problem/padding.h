// Padding, as the pads, the convolutions and the pools state it.
#pragma once

#include <vector>

#include "problem/keys.h"

namespace tilewright {

enum class PadMode { constant, reflect, replicate, circular, symmetric };

// Elements added to the two ends of one axis. A negative count crops.
template <typename Number>
struct BasicPadding {
    Number begin = 0;
    Number end = 0;

    bool operator==(const BasicPadding &) const = default;
};
using Padding = BasicPadding<int64_t>;

// Each entry is `p` or `begin:end`.
std::vector<Padding> read_paddings(std::string_view text,
                                   const std::function<int64_t(std::string_view)> &read_number);
std::vector<std::string> padding_texts(const std::vector<Padding> &paddings, const Keys &keys);

// The paddings are those of the last axes of the op's input.
void allow_dynamic_padding(Op &op, std::vector<Padding> &paddings, RunTimeField field, Keys &keys);

// Refuses padding that reaches further beyond an axis, or crops more of it, than its mode allows. The second
// gives the same rules for run time.
void check_padding_fits(const Op &op, Padding padding, PadMode mode, int64_t extent);
void add_padding_rules(std::vector<ShapeRule> &rules, BasicPadding<Size> padding, PadMode mode, Size extent);

// The padding that suits an axis whose own is a bare `?`: 1, unless the axis is too short for that.
int64_t room_along(const Guesser &guesser, const int64_t &extent);

// Gives that to the bare ends, and returns the least extent that every mode can then pad.
int64_t guess_padding(const Guesser &guesser, Padding &padding, int64_t room);

}  // namespace tilewright
