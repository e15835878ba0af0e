#include <algorithm>

#include "cli/baselines.h"
#include "cli/console.h"
#include "harness/check/memory_need.h"

namespace tilewright {

ExitStatus run_check(const Request &request, const CheckFlags &flags) {
    if (flags.random > 0) {
        return run_random_check(request, flags);
    }
    const std::vector<ListEntry> entries = request.entries();
    const std::vector<Kernel> kernels = request.kernels(entries, "kernel");
    require_memory(entries, copies_to_check);
    const std::optional<Baseline> before = baseline_to_meet(flags);
    require_writable(flags.record_file);
    Baseline now = baseline_to_fill(request, flags.record_file, before ? before->seed : flags.seed);
    CheckLog log(flags.junit_file);

    size_t width = 0;
    for (const ListEntry &entry : entries) {
        width = std::max(width, label_of(entry).size());
    }
    check_kernels(kernels, request, now.seed, flags.time, [&](size_t index, Checked checked) {
        const std::string name = request.is_list() ? entries[index].name : "problem";
        now.kernels[name] = checked.figures;
        checked = before && checked.result == Checked::passed ? judged(*before, name, checked) : checked;
        log.add(label_of(entries[index]), checked, width);
    });

    return record_if_passed(log.finish(), flags, now);
}

}  // namespace tilewright
