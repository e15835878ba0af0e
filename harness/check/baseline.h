// What kernels gave before, to hold them to it: see docs/formats.md.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "problem/problem.h"

namespace tilewright {

inline constexpr int baseline_format_version = 1;

// Of one kernel, on the normal data of `check_kernel`.
struct Figures {
    Problem problem;
    double largest_error = 0;
    double rms_error = 0;
    std::string digest;
};

struct Baseline {
    uint64_t seed = 1;
    std::string cpu;
    std::map<std::string, Figures> kernels;  // By name.
};

std::string to_json_text(const Baseline &baseline);
Baseline parse_baseline(std::string_view text);

struct Verdict {
    enum Kind { same, changed_bits, grown, unrecorded } kind = same;
    std::string text;

    bool fails() const { return kind == grown || kind == unrecorded; }
};

// The problem may differ in `math`, since the data is then the same.
Verdict judge(const Baseline &baseline, const std::string &name, const Figures &now);

}  // namespace tilewright
