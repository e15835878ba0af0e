#pragma once

#include <vector>

#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

// Lists the patches of at most `positions` that are worth pricing. Along each axis it tries the fewest
// patches that the limit allows, and then a few more, which may fill the last tile or the last round of tasks
// better. `has_halo` says that a patch stages a margin of source around it, which makes squarer patches worth
// trying too.
std::vector<Patch> candidate_patches(const Contraction &product, int64_t positions, int64_t tile_m,
                                     bool has_halo);

}  // namespace tilewright
