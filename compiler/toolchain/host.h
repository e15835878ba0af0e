#pragma once

#include "schedules/tiling/plan/machine.h"

namespace tilewright {

// The CPU that we are running on.
CpuMachine host_machine();

}  // namespace tilewright
