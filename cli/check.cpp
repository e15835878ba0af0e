#include "harness/check.h"

#include <algorithm>

#include <fmt/format.h>

#include "cli/verbs.h"
#include "compiler/processes.h"
#include "harness/timing.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

std::string timing_text(const Problem &problem, const KernelFunctions &functions) {
    const KernelCall call(problem, functions, random_operands(problem, Fill::unit_normal, 1));
    const std::vector<std::function<void()>> contestants = {[&] { call.run(); }};
    const double seconds = time_in_turns(contestants, {}).front();
    const auto bytes = static_cast<double>(call.source_bytes().size() + call.result_bytes().size());
    return fmt::format("  {:9.3f} ms  {:7.1f} {}", seconds * 1e3,
                       (problem.is_pad() ? bytes : flop_count(problem)) / seconds / 1e9,
                       problem.is_pad() ? "GB/s" : "GFLOP/s");
}

}  // namespace

ExitStatus run_check(const Request &request, const CheckFlags &flags) {
    const std::vector<ListEntry> entries = request.entries();
    const TemporaryLibrary library(request, entries);
    const std::vector<Kernel> &kernels = library.kernels();

    // A process each, so that a kernel which touches a guard page fails alone.
    const auto check = [&](size_t index) {
        const Kernel &kernel = kernels[index];
        const KernelFunctions functions = load_kernel(library.path(), kernel.name, kernel.problem);
        const CheckReport report =
            check_kernel(kernel.problem, functions, tolerance_of(kernel.plan), flags.seed);
        if (!report.failure.empty()) {
            throw std::runtime_error(report.failure);
        }
        return fmt::format("worst error {:3.0f}% of its bound{}", 100 * report.worst_share,
                           flags.time ? timing_text(kernel.problem, functions) : "");
    };
    const auto label = [&](const ListEntry &entry) {
        return request.is_list() ? entry.name : to_text(entry.problem);
    };
    size_t width = 0;
    for (const ListEntry &entry : entries) {
        width = std::max(width, label(entry).size());
    }
    size_t failures = 0;
    run_forked(kernels.size(), 1, check, [&](size_t index, const Outcome &outcome) {
        failures += outcome.succeeded() ? 0 : 1;
        fmt::print("{:<6}  {:<{}}  {}\n", outcome.succeeded() ? "ok" : "FAILED", label(entries[index]), width,
                   outcome.text);
    });
    fmt::print("{} passed, {} failed\n", kernels.size() - failures, failures);
    return failures == 0 ? exit_success : exit_failure;
}

}  // namespace tilewright
