#include "schedules/tiling/cpu/patch_search.h"

#include <cmath>

#include "schedules/tiling/ascend/method.h"

namespace tilewright {
namespace {

void add_sizes(std::vector<int64_t> &sizes, int64_t extent, int64_t limit, int64_t unit = 1) {
    constexpr int64_t extra_parts = 4;
    const int64_t fewest = ceil_div(extent, side_within(limit, 1, unit));
    for (int64_t parts = fewest; parts <= fewest + extra_parts; ++parts) {
        if (const int64_t size = share_of(extent, parts, unit);
            size <= limit && std::ranges::count(sizes, size) == 0) {
            sizes.push_back(size);
        }
    }
}

std::vector<int64_t> sizes_within(int64_t extent, int64_t limit) {
    std::vector<int64_t> sizes;
    add_sizes(sizes, extent, limit);
    return sizes;
}

}  // namespace

std::vector<Patch> candidate_patches(const Contraction &product, int64_t positions, int64_t tile_m,
                                     bool has_halo) {
    const int64_t width = product.width.positions;
    const int64_t height = product.height.positions;
    std::vector<int64_t> widths(width <= positions ? 1 : 0, width);
    add_sizes(widths, width, positions, tile_m);
    if (height > 1 && has_halo) {
        const int64_t squarish =
            std::min(static_cast<int64_t>(2 * std::sqrt(static_cast<double>(positions))), positions);
        add_sizes(widths, width, squarish, tile_m);
        add_sizes(widths, width, squarish);
    }

    std::vector<Patch> patches;
    for (const int64_t columns : widths) {
        for (const int64_t rows : sizes_within(height, positions / columns)) {
            patches.push_back({1, rows, columns});
        }
        if (columns >= width && 2 * columns * height <= positions) {
            for (const int64_t planes : sizes_within(product.planes(), positions / (columns * height))) {
                patches.push_back({planes, height, columns});
            }
        }
    }
    return patches;
}

}  // namespace tilewright
