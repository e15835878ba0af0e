// What `compare` shows of a whole network, beside the tables of its steps.
#pragma once

#include "cli/comparison.h"
#include "network/program.h"

namespace tilewright {

// The sum of the steps' times under each schedule. A step that a schedule cannot take counts as under the
// first.
std::string totals_text(const Comparisons &all, const network::Program &program);

// Where the time goes under the first schedule, and where each buffer lies in the workspace.
std::string overview_html(const Comparisons &all, const network::Program &program);

}  // namespace tilewright
