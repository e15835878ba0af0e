// What `compare` shows of a whole network, beside the tables of its calls.
#pragma once

#include "cli/comparison.h"
#include "network/program.h"

namespace tilewright {

// The sum of the calls' times under each schedule. A call that a schedule cannot take counts as under the
// first.
std::string totals_text(const Comparisons &all, const network::Program &program);

// Where the time goes under the first schedule, and where each buffer lies in the workspace.
std::string overview_html(const Comparisons &all, const network::Program &program);

}  // namespace tilewright
