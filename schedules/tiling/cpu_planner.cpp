#include "schedules/tiling/cpu_planner.h"

#include <cmath>
#include <cstdlib>
#include <limits>

#include "schedules/tiling/cost.h"
#include "schedules/tiling/geometry.h"
#include "schedules/tiling/steps.h"

namespace tilewright {
namespace {

int64_t knob(const char *name, int64_t otherwise) { const char *v = std::getenv(name); return v ? std::atoll(v) : otherwise; }

constexpr int64_t f32_bytes = element_bytes(DataType::f32);
constexpr int64_t most_tile_vectors = 4;
constexpr int64_t most_tile_positions = 12;
constexpr int64_t most_unrolled_multiplies = 192;  // Keeps the inner loop within the decoded-instruction cache.

// Keeps the cheapest plan that it is shown.
struct Best {
    Plan plan;
    double cycles = std::numeric_limits<double>::infinity();

    void consider(const Best &other) {
        if (other.cycles < cycles) {
            *this = other;
        }
    }
};

// Plans around one algorithm and one register tile.
class TilePlanner {
public:
    TilePlanner(const Problem &problem, const CpuMachine &machine, const Plan &seed)
        : problem_(problem), machine_(machine), product_(make_contraction(problem, seed)), plan_(seed) {}

    Best plan() {
        step_k();
        unroll();
        Sides block = fitted_base_block();
        if (!fits_l2(block)) {
            block = shrink_until_legal(block, tile(), shrink_unit(block), [&](Sides sides) { return fits_l2(sides); });
        }
        return split_among_cores(block);
    }

private:
    bool is_depthwise() const { return plan_.algorithm == Algorithm::depthwise; }
    Sides tile() const { return {plan_.tile.m, plan_.tile.n}; }
    Sides whole() const {
        return {round_up(product_.planes() * product_.height.positions * product_.width.positions, tile().m),
                round_up(product_.n, tile().n)};
    }
    Sides shrink_unit(Sides block) const {
        constexpr int64_t stages = 24;
        return {share_of(block.m, stages, tile().m), tile().n};
    }

    // A source that is already what a panel would hold is read where it lies.
    bool reads_in_place() const {
        const auto is_disjoint = [](const ProductAxis &axis) {
            return !axis.reads_padding && (axis.taps - 1) * axis.tap_step < axis.position_step;
        };
        return problem_.dtype == DataType::f32 && problem_.math != Math::hf32 &&
               problem_.layout == Layout::channels_last && is_disjoint(product_.height) && is_disjoint(product_.width) &&
               (!is_depthwise() || (product_.source_channels == 1 && product_.n % tile().n == 0)) &&
               product_.source_channels % plan_.channel_run == 0 && knob("TW_INPLACE", 1);
    }

    // A step is as much of K as leaves one tile's weights a corner of L2: whole windows, of some channels or depth taps.
    void step_k() {
        const int64_t capacity = machine_.l2_bytes / knob("TW_K", 4) / f32_bytes / tile().n;
        const int64_t channels = product_.source_channels;
        const int64_t window = product_.window_taps();
        const int64_t most = side_within(capacity, window, plan_.tile.lanes);
        int64_t &run = plan_.channel_run;
        if (is_depthwise()) {
            run = 1;
        } else if (channels <= most) {
            run = channels;
        } else {
            // The fewest runs that leave no tail, unless that takes many more.
            const auto waste = [&](int64_t size) { return round_up(channels, size) - channels; };
            run = step_down(most, 1, [&](int64_t size) {
                return 2 * size < most || (waste(size) == 0 && (size % plan_.tile.lanes == 0 || channels % plan_.tile.lanes != 0));
            });
            run = waste(run) == 0 ? run : even_size(channels, most);
        }
        const int64_t chunks = product_.depth.taps * ceil_div(channels, run);
        const int64_t chunks_per_step =
            step_down(std::min(chunks, capacity / (window * run)), 1, [&](int64_t count) { return chunks % count == 0; });
        plan_.block.k = chunks_per_step * window * run;
        plan_.panel.source_k = reads_in_place() ? 0 : plan_.block.k;
    }

    void unroll() {
        Plan::Tile &tile = plan_.tile;
        const int64_t most = knob("TW_UNROLL", most_unrolled_multiplies) / (tile.m * tile.n / tile.lanes);
        tile.channels = step_down(plan_.channel_run <= most ? plan_.channel_run : most / 4, 1,
                                  [&](int64_t count) { return plan_.channel_run % count == 0; });
        tile.unroll_columns = plan_.channel_run * product_.width.taps <= 2 * most;
        tile.unroll_rows = tile.unroll_columns && plan_.block.k <= most;
    }

    // A square block does the most arithmetic for the bytes that it fetches. Where the problem is narrower than
    // that on one side, the other grows into the space.
    Sides fitted_base_block() const {
        const int64_t area = machine_.l2_bytes * knob("TW_AREA", 50) / 100 / f32_bytes;
        const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(area)));
        const int64_t m = std::min(whole().m, side_within(side, 1, tile().m));
        const int64_t n = even_size(whole().n, side_within(area, m, tile().n), tile().n);
        return {std::min(whole().m, side_within(area, n, tile().m)), n};
    }

    Plan with_task(Patch patch, int64_t n) const {
        Plan plan = plan_;
        plan.task.patch = patch;
        plan.block.m = plan.panel.m = round_up(patch.positions(), tile().m);
        plan.block.n = plan.panel.n = plan.task.n = n;
        // Going along N streams the tensors in order, but reads all the block's weights again for every tile.
        const bool weights_stay = f32_bytes * plan.block.k * n <= machine_.l2_bytes / 2;
        plan.block.order = weights_stay ? Order::n_first : Order::m_first;
        if (knob("TW_ORDER", -1) >= 0) plan.block.order = Order(knob("TW_ORDER", 0));
        return plan;
    }

    Best priced(const Plan &plan) const { return {plan, estimated_cycles(problem_, Geometry(product_, plan), machine_)}; }

    // The cheapest shape for a task of at most `block.m` positions.
    Best shaped(Sides block) const {
        const int64_t width = product_.width.positions;
        const int64_t height = product_.height.positions;
        const int64_t n = even_size(whole().n, block.n, tile().n);
        Best best;
        const auto consider = [&](int64_t planes, int64_t rows, int64_t columns) {
            if (planes >= 1 && rows >= 1 && columns <= block.m) {
                best.consider(priced(with_task({planes, rows, columns}, n)));
            }
        };
        // A few more parts than needed may fill the last tile, or the last round of tasks.
        constexpr int64_t extra_parts = 4;
        const auto sizes = [](int64_t extent, int64_t limit, int64_t unit) {
            std::vector<int64_t> found;
            const int64_t fewest = ceil_div(extent, side_within(limit, 1, unit));
            for (int64_t parts = fewest; parts <= fewest + extra_parts; ++parts) {
                found.push_back(share_of(extent, parts, unit));
            }
            found.erase(std::unique(found.begin(), found.end()), found.end());
            return found;
        };
        std::vector<int64_t> widths = sizes(width, block.m, tile().m);
        widths.insert(widths.begin(), width);
        if (height > 1 && plan_.panel.source_k > 0) {
            // A squarer patch has less halo.
            const auto squarish = static_cast<int64_t>(2 * std::sqrt(static_cast<double>(block.m)));
            for (const int64_t unit : {tile().m, int64_t{1}}) {
                std::ranges::copy(sizes(width, squarish, unit), std::back_inserter(widths));
            }
        }
        for (const int64_t columns : widths) {
            for (const int64_t rows : sizes(height, block.m / columns, 1)) {
                consider(1, rows, columns);
            }
            const bool may_stack = plan_.panel.source_k > 0 || !product_.depth.reads_padding;
            if (may_stack && columns >= width && 2 * columns * height <= block.m) {
                for (const int64_t planes : sizes(product_.planes(), block.m / (columns * height), 1)) {
                    consider(planes, height, columns);
                }
            }
        }
        return best;
    }

    bool fits_l2(const Plan &plan) const {
        const Geometry geometry(product_, plan);
        const int64_t unstaged = plan.panel.source_k == 0 ? f32_bytes * plan.block.m * plan.block.k : 0;
        const int64_t weights = f32_bytes * plan.block.k * (plan.block.order == Order::n_first ? plan.block.n : tile().n);
        return geometry.scratch_bytes() + unstaged + weights <= machine_.l2_bytes * knob("TW_L2", 80) / 100;
    }
    bool fits_l2(Sides block) const { return fits_l2(shaped(block).plan); }

    // Cuts the block further, along M or N, while that lets the last core finish sooner.
    Best split_among_cores(Sides block) const {
        Best best = shaped(block);
        const int64_t most_parts = 4 * machine_.cores;
        for (int64_t m_parts = 1; m_parts <= most_parts; m_parts += 1 + m_parts / 3) {
            for (int64_t n_parts = 1; m_parts * n_parts <= most_parts; n_parts += 1 + n_parts / 3) {
                const Best split = shaped({share_of(block.m, m_parts, tile().m), share_of(block.n, n_parts, tile().n)});
                if (fits_l2(split.plan)) {
                    best.consider(split);
                }
            }
        }
        return best;
    }

    const Problem &problem_;
    const CpuMachine &machine_;
    Contraction product_;
    Plan plan_;
};

// For each width, the tallest few tiles that leave registers for one row of weights and one source value.
std::vector<Plan::Tile> register_tiles(const Contraction &product, const CpuMachine &machine) {
    const int64_t lanes = machine.f32_lanes();
    const int64_t positions = product.planes() * product.height.positions * product.width.positions;
    std::vector<Plan::Tile> tiles;
    for (int64_t vectors = 1; vectors <= std::min(most_tile_vectors, ceil_div(product.n, lanes)); ++vectors) {
        const int64_t tallest = std::min({(machine.vector_registers - vectors - 1) / vectors, most_tile_positions, positions});
        for (int64_t m = tallest; 2 * m > tallest; --m) {
            if (knob("TW_TM", m) == m && knob("TW_TV", vectors) == vectors)
            tiles.push_back({.m = m, .n = vectors * lanes, .lanes = lanes});
        }
    }
    return tiles;
}

}  // namespace

Plan plan_cpu_contraction(const Problem &problem, const CpuMachine &machine) {
    std::vector<std::pair<Algorithm, bool>> algorithms = {{Algorithm::direct, false}};
    if (can_fold_phases(problem)) {
        algorithms.emplace_back(Algorithm::direct, true);
    }
    if (problem.groups > 1) {
        algorithms.emplace_back(Algorithm::depthwise, false);
    }
    Best best;
    for (const auto &[algorithm, fold_phases] : algorithms) {
        Plan seed;
        seed.algorithm = algorithm;
        seed.fold_phases = fold_phases;
        for (const Plan::Tile &tile : register_tiles(make_contraction(problem, seed), machine)) {
            seed.tile = tile;
            best.consider(TilePlanner(problem, machine, seed).plan());
        }
    }
    return best.plan;
}

}  // namespace tilewright
