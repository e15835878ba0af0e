#include "compiler/planning.h"

#include <fmt/format.h>

#include "schedules/tiling/cpu/passes.h"
#include "schedules/tiling/io/explain.h"

namespace tilewright {

Plan Planning::plan(const Problem &problem) const {
    Plan made = make_plan(problem, cpu, options);
    if (options.schedule != Schedule::file) {
        return made;
    }
    for (const MemoryUse &use : memory_use(problem, made, cpu)) {
        if (use.level == "registers" && use.bytes > use.capacity_bytes) {
            warn(fmt::format(
                "the plan's tile needs {} vector registers, and {} has {}; it will spill, and be slow",
                ceil_div(use.bytes, cpu.vector_bytes), cpu.name, cpu.vector_registers));
        }
    }
    return made;
}

Kernel plan_kernel(const std::string &name, const Problem &problem, const std::vector<Planning> &plannings) {
    std::vector<Variant> variants;
    variants.reserve(plannings.size());
    for (const Planning &planning : plannings) {
        const Plan plan = planning.plan(problem);
        variants.push_back({plan, planning.target, passes_of(problem, plan, planning.cpu)});
    }
    return {name, problem, variants};
}

}  // namespace tilewright
