#include "compiler/planning.h"

#include <limits>

#include <fmt/format.h>

#include "problem/operands.h"
#include "schedules/tiling/cpu/passes.h"
#include "schedules/tiling/io/explain.h"

namespace tilewright {
namespace {

// Where the sizes are left to run time, the caller cannot have a tensor that is too large.
void require_32_bit_addresses(const Problem &problem, const Variant &variant) {
    Sizes all_bytes = {packed_bytes(pipelines_of(problem, variant.passes))};
    for (const Operand &operand : problem->operands()) {
        all_bytes.push_back(operand.elements * element_bytes(operand.type));
    }
    for (const Size bytes : all_bytes) {
        if (surely(below(std::numeric_limits<int32_t>::max(), bytes))) {
            refuse("a tensor takes 2 GiB or more, which is past all the memory of {}",
                   variant.target.description());
        }
    }
}

}  // namespace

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
        if (facts_of(planning.target.architecture()).address_bits == 32) {
            require_32_bit_addresses(problem, variants.back());
        }
    }
    return {name, problem, variants};
}

}  // namespace tilewright
