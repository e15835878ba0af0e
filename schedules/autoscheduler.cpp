#include "schedules/autoscheduler.h"

#include <algorithm>

namespace tilewright {
namespace {

using Halide::Internal::Function;

bool skips_iterations(const Function &function) {
    return std::ranges::any_of(function.updates(), [](const Halide::Internal::Definition &update) {
        return !Halide::Internal::is_const_one(update.predicate());
    });
}

// Halide's sliding window reuses what earlier iterations produced, even those that a predicate has skipped.
void forbid_sliding(const Function &consumer) {
    for (auto &[name, producer] : Halide::Internal::find_direct_calls(consumer)) {
        if (name != consumer.name()) {
            producer.schedule().store_level() = producer.schedule().compute_level();
        }
    }
}

}  // namespace

std::string autoschedule(Halide::Pipeline &pipeline, const Halide::Target &target,
                         const Halide::AutoschedulerParams &autoscheduler) {
    std::string source = pipeline.apply_autoscheduler(target, autoscheduler).schedule_source;
    const Function output = pipeline.outputs().front().function();
    for (const auto &[name, function] : Halide::Internal::find_transitive_calls(output)) {
        if (skips_iterations(function)) {
            forbid_sliding(function);
        }
    }
    return source;
}

}  // namespace tilewright
