#include "cli/baselines.h"

#include "cli/console.h"
#include "compiler/toolchain/host.h"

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

}  // namespace

// With `--only`, the figures of the list's other kernels stay in the file, and so its seed must too.
Baseline baseline_to_fill(const Request &request, const std::string &file, std::optional<uint64_t> seed) {
    const bool is_renewed = !request.only.empty() && std::filesystem::exists(file);
    Baseline baseline = is_renewed ? read_baseline(file, seed) : Baseline{seed.value_or(1), {}, {}};
    baseline.cpu = host_machine().name;
    return baseline;
}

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

}  // namespace tilewright
