// Puts a network's rules on its run-time sizes into words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "network/unknowns.h"

namespace tilewright {

// The truths whose product a truth is. It holds if they all do.
Sizes conditions_of(Size truth);

// A rule on one size that a user can follow, such as "height and width must be multiples of 32".
struct PlainRule {
    Size holds;
    std::string words;
};

// Each of these is proved to hold at every shape that meets the network's own rules, which may ask for more.
// `fields` names the unknowns.
std::vector<PlainRule> plain_rules(const network::Unknowns &unknowns, std::span<const std::string> fields);

// What one condition asks for, as a format for printf and the two numbers that it takes.
struct Need {
    std::string_view format;
    Size first = 0, second = 0;
};

Need need_of(Size condition);

}  // namespace tilewright
