#pragma once

#include <vector>

#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

// The patches of at most `positions` that are worth pricing: as few along each axis as that allows, or a few
// more, which may fill the last tile or the last round of tasks. With `has_halo`, squarer ones too.
std::vector<Patch> candidate_patches(const Contraction &product, int64_t positions, int64_t tile_m,
                                     bool has_halo);

}  // namespace tilewright
