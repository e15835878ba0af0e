#include "schedules/tiling/io/explain_attention.h"

#include "problem/dynamic.h"
#include "schedules/tiling/plan/attention_geometry.h"

namespace tilewright {

std::string explain_kind(const Attention &problem, const AttentionPlan &plan,
                         const CpuMachine & /*machine*/) {
    const AttentionGeometry g(typical(problem), plan);
    return fmt::format(
        "  scratch     {0} for each thread\n"
        "\nloops\n"
        "  parallel for {1}:\n"
        "    scale and transpose {2} of {3} queries\n"
        "    for {4} of {5}:\n"
        "      stage the keys and values\n"
        "      for {2}:\n"
        "        score {3} queries x {6} at a time\n"
        "        take their maxima and exponentials\n"
        "        weigh the values, {3} queries x {7} at a time\n"
        "        merge the block's sums with those before it\n"
        "    divide, transpose and store\n",
        bytes_text(g.scratch_bytes()), counted(g.tasks(), "task"), counted(g.task_tiles, "tile"),
        plan.tile.queries, counted(g.blocks, "block"), counted(g.block_keys(), "key"),
        counted(plan.tile.keys, "key"), counted(plan.tile.channels, "channel"));
}

std::vector<MemoryUse> uses_of(const Attention &problem, const AttentionPlan &plan,
                               const CpuMachine &machine) {
    const AttentionGeometry g(typical(problem), plan);
    return {{"L1", "a tile's weights for one block", g.weight_bytes(), machine.l1_bytes},
            {"L2", "a task's queries and sums, and a block", g.scratch_bytes(), machine.l2_bytes}};
}

}  // namespace tilewright
