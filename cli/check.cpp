#include <algorithm>

#include "cli/check_log.h"
#include "cli/console.h"
#include "compiler/toolchain/host.h"
#include "harness/check/memory_need.h"

namespace tilewright {
namespace {

Baseline read_baseline(const std::string &file, std::optional<uint64_t> seed) {
    const std::string text = read_file(file);
    Baseline baseline = refusing_at(printable(file), [&] { return parse_baseline(text); });
    if (seed && seed != baseline.seed) {
        refuse("--seed {}: {} was recorded with seed {}", *seed, printable(file), baseline.seed);
    }
    return baseline;
}

// With `--only`, the figures of the list's other kernels stay in the file, and so its seed must too.
Baseline baseline_to_fill(const Request &request, const std::string &file, std::optional<uint64_t> seed) {
    const bool is_renewed = !request.only.empty() && std::filesystem::exists(file);
    Baseline baseline = is_renewed ? read_baseline(file, seed) : Baseline{seed.value_or(1), {}, {}};
    baseline.cpu = host_machine().name;
    return baseline;
}

}  // namespace

std::optional<Baseline> baseline_to_meet(const CheckFlags &flags) {
    return flags.against_file.empty() ? std::nullopt
                                      : std::optional(read_baseline(flags.against_file, flags.seed));
}

Checked judged(const Baseline &before, const std::string &name, Checked checked) {
    const Verdict verdict = judge(before, name, checked.figures);
    checked.result = verdict.fails()                         ? Checked::failed
                     : verdict.kind == Verdict::changed_bits ? Checked::changed
                                                             : Checked::passed;
    checked.text = verdict.kind == Verdict::same ? checked.text + "; " + verdict.text : verdict.text;
    return checked;
}

ExitStatus record_if_passed(ExitStatus status, const CheckFlags &flags, const Baseline &now) {
    if (!flags.record_file.empty() && status == exit_success) {
        replace_file(flags.record_file, to_json_text(now));
    } else if (!flags.record_file.empty()) {
        warn(fmt::format("{} is left as it was", printable(flags.record_file)));
    }
    return status;
}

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
