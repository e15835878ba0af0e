#include "compiler/kernel.h"

#include "compiler/digest.h"
#include "compiler/lowering.h"
#include "problem/text.h"
#include "schedules/tiling/plan_json.h"

namespace tilewright {

std::string Kernel::recipe() const {
    Plan unnamed = plan;
    unnamed.schedule.clear();
    return fmt::format("{}\n{}\n{} {}\n{}\n", to_text(problem), to_json_text(unnamed),
                       plan.autoscheduler.name, plan.autoscheduler.cores, host_target_name());
}

std::string Kernel::compute_symbol(size_t pass) const {
    return fmt::format("tw_compute_{}_{}", digest_of(recipe()), pass);
}

std::string Kernel::pack_symbol(size_t pass) const {
    return fmt::format("tw_pack_{}_{}", digest_of(recipe()), pass);
}

}  // namespace tilewright
