// The plans for a kernel that is compiled straight from its definition in generators/, and not from a tuned
// form.
#pragma once

#include <string>
#include <variant>

#include "schedules/tiling/plan/convolution_plan.h"

namespace tilewright {

struct Attention;
struct Pad;

// Scalar loops in the order of the formula, with the outermost ones in parallel.
struct NaivePlan {
    bool operator==(const NaivePlan &) const = default;
};

// One of Halide's autoschedulers chooses every loop.
struct AutoschedulerPlan {
    std::string name;
    int64_t cores = 1;
    bool operator==(const AutoschedulerPlan &) const = default;
};

// How often an operand is copied to scratch, with its padding in place and in the type of the sums.
enum class Staging {
    none,              // It is read in place.
    each_panel,        // All of K is staged at once, and serves every block of the panel.
    each_k_panel,      // Each block stages `source_k` or `weight_k` at a time.
    each_tile_column,  // One step's worth is staged for the tiles that have the same channels.
};

inline constexpr auto staging_words = std::to_array<Spelling<Staging>>({
    {"none", Staging::none},
    {"each_panel", Staging::each_panel},
    {"each_k_panel", Staging::each_k_panel},
    {"each_tile_column", Staging::each_tile_column},
});

// The four levels of a ConvolutionPlan, in the terms of schedules/plain.cpp. A level is a box, with one side
// for each axis of the result, innermost first: (x, y, z, c, n), or (x, y, z, i, c) for a weight gradient.
struct PlainPlan {
    // These count elements of the result. With `n_first`, they advance along c before the other axes.
    Shape task, panel, block;
    Order order = Order::m_first;

    Shape tile;             // This counts sums within one stride phase.
    int64_t lane_axis = 0;  // A tile's vectors run along this axis.
    int64_t lanes = 1;

    // The sum is taken in steps along one of its axes, which is the channels, or for a weight gradient the
    // outermost spatial axis. These three count along that axis, and each is a multiple of the one before.
    // So a chip's weight panel that is longer than its source's is cut to that length.
    int64_t block_k = 1;
    int64_t weight_k = 1;
    int64_t source_k = 1;

    Staging source_staging = Staging::none;
    Staging weight_staging = Staging::none;
    bool source_is_planar = false;  // The source's panel has x innermost, and not c.
    int64_t unrolled_terms = 1;     // The innermost loop of the sum is unrolled this many times.

    bool operator==(const PlainPlan &) const = default;
};

// The plain schedule of a pad or its gradient. A row is the innermost axis in memory.
struct PlainPadPlan {
    int64_t rows_per_task = 1;
    int64_t lanes = 1;
    bool operator==(const PlainPadPlan &) const = default;
};

struct DefinitionPlan {
    template <typename Kind>
    static constexpr bool serves =
        std::same_as<Kind, Convolution> || std::same_as<Kind, Pad> || std::same_as<Kind, Attention>;
    static constexpr std::string_view word = "definition";

    std::variant<NaivePlan, PlainPlan, PlainPadPlan, AutoschedulerPlan> loops;
    bool operator==(const DefinitionPlan &) const = default;
};

// Refuses a plan that does not fit the problem.
void check_plan(const Convolution &problem, const DefinitionPlan &plan);
void check_plan(const Pad &problem, const DefinitionPlan &plan);
void check_plan(const Attention &problem, const DefinitionPlan &plan);

}  // namespace tilewright
