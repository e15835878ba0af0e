// What `compare` shows of a whole network, beside the tables of its calls.
#pragma once

#include "cli/comparison.h"
#include "network/program.h"

namespace tilewright {

// The distinct problems of the way that runs at the typical sizes: whole, or in bands.
std::vector<ListEntry> timed_entries(const network::Program &program);

// The sum of the calls' times under each schedule. A call that a schedule cannot take counts as under the
// first.
std::string totals_text(const Comparisons &all, const network::Program &program);

// Where the time goes under the first schedule, and where each buffer lies in the workspace, or what each
// span takes.
std::string overview_html(const Comparisons &all, const network::Program &program);

}  // namespace tilewright
