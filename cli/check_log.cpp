#include "cli/check_log.h"

#include <algorithm>
#include <sstream>

#include "cli/console.h"
#include "cli/markup.h"
#include "cli/runnable.h"
#include "harness/measure/peak.h"
#include "harness/measure/timing.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

std::string timing_text(const Problem &problem, const KernelFunctions &functions) {
    const KernelCall call(problem, functions, random_operands(problem, Fill::unit_normal, 1));
    const std::vector<std::function<void()>> contestants = {[&] { call.run(); }};
    const double seconds = time_in_turns(contestants, {}).front().seconds;
    return fmt::format("  {:9.3f} ms  {:7.1f} {}", seconds * 1e3, work_of(problem) / seconds / 1e9,
                       rate_unit(problem));
}

}  // namespace

void check_kernels(std::span<const Kernel> kernels, const Request &request, uint64_t seed, bool times,
                   const std::function<void(size_t, Checked)> &finished) {
    const RunnableKernels runnable(kernels, request);
    const auto check = [&](size_t index) {
        const Kernel &kernel = kernels[index];
        const auto load = [&](const Problem &problem) { return runnable.load(index, problem); };
        const auto [failure, errors, digest] =
            check_at_each_size(kernel.problem, load, runnable.promise(index), seed);
        if (!failure.empty()) {
            throw std::runtime_error(failure);
        }
        return fmt::format("{} {} {} worst error {:3.0f}% of its bound{}", errors.largest_error,
                           errors.rms_error(), digest, 100 * errors.worst_share,
                           times ? timing_text(kernel.problem, load(kernel.problem)) : "");
    };
    run_forked(kernels.size(), 1, check, [&](size_t index, const Outcome &outcome) {
        Checked checked = {
            Checked::failed, outcome.text, outcome.seconds, {kernels[index].problem, 0, 0, ""}};
        if (outcome.succeeded()) {
            Figures &figures = checked.figures;
            std::istringstream words(outcome.text);
            std::getline(words >> figures.largest_error >> figures.rms_error >> figures.digest >> std::ws,
                         checked.text);
            checked.result = Checked::passed;
        }
        finished(index, checked);
    });
}

CheckLog::CheckLog(const std::string &junit_file) : junit_file_(junit_file) {
    require_writable(junit_file);
}

void CheckLog::add(const std::string &label, const Checked &checked, size_t label_width) {
    constexpr std::array words = {"ok", "changed", "FAILED"};
    checked_.emplace_back(label, checked);
    show_status("");
    fmt::print("{:<7}  {:<{}}  {}\n", words[checked.result], label, label_width, printable(checked.text));
    std::fflush(stdout);
}

ExitStatus CheckLog::finish() const {
    std::array<size_t, 3> counts{};
    std::string cases;
    for (const auto &[label, checked] : checked_) {
        ++counts[checked.result];
        cases += fmt::format("    <testcase classname=\"tilewright\" name=\"{}\" time=\"{:.3f}\">",
                             markup_text(label), checked.seconds) +
                 fmt::format(
                     fmt::runtime(checked.result == Checked::failed ? "<failure message=\"{0}\">{0}</failure>"
                                                                    : "<system-out>{0}</system-out>"),
                     markup_text(checked.text)) +
                 "</testcase>\n";
    }
    const size_t failures = counts[Checked::failed];
    show_status("");
    fmt::print("{} passed, {} failed{}\n", checked_.size() - failures, failures,
               counts[Checked::changed] > 0
                   ? fmt::format("; {} passed with changed bits", counts[Checked::changed])
                   : "");
    if (!junit_file_.empty()) {
        replace_file(junit_file_, fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                                              "  <testsuite name=\"tilewright\" tests=\"{}\" "
                                              "failures=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
                                              checked_.size(), failures, cases));
    }
    return failures == 0 ? exit_success : exit_failure;
}

}  // namespace tilewright
