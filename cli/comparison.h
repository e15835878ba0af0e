// A comparison holds what `compare` found, and can be shown in several forms.
#pragma once

#include <string>
#include <vector>

#include "harness/measure/benchmark.h"
#include "harness/measure/peak.h"
#include "problem/list.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

struct ComparedProblem {
    ListEntry entry;
    std::vector<Contestant> schedules;

    double work = 0;
    double peak_per_second = 0;

    std::string_view rate_unit() const { return tilewright::rate_unit(entry.problem); }
    double giga_rate(const Contestant &one) const { return work / one.timing.seconds / 1e9; }
    double peak_share(const Contestant &one) const { return work / one.timing.seconds / peak_per_second; }

    // These may only be asked of a contestant whose status is ok.
    double relative_speed(const Contestant &one) const;
    std::vector<std::string> too_close_to(const Contestant &one) const;
};

struct Comparisons {
    CpuMachine machine;
    Peak peak;
    std::vector<ComparedProblem> problems;
};

// Gives the table's header, and then a row for each schedule. A schedule that is not ok has only its name and
// the reason.
using Cells = std::vector<std::vector<std::string>>;
Cells cells_of(const ComparedProblem &problem);

std::string machine_text(const Comparisons &all);
std::string table_text(const ComparedProblem &problem);
std::string json_text(const Comparisons &all);
std::string csv_text(const Comparisons &all);
std::string html_text(const Comparisons &all, std::string_view overview);  // That is HTML, and comes first.

}  // namespace tilewright
