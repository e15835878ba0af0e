#include "cli/request.h"

#include <unistd.h>

#include <fmt/ranges.h>

#include "compiler/c_interface.h"
#include "compiler/host.h"
#include "problem/refusal.h"
#include "problem/words.h"
#include "runtime/cpus.h"
#include "schedules/tiling/planner.h"

namespace tilewright {
namespace {

void show_progress(size_t done, size_t total, const Kernel &kernel) {
    constexpr std::string_view erase_line = "\r\x1b[K";
    constexpr size_t bar_width = 24;
    const size_t filled = bar_width * done / total;
    fmt::print(stderr, "{}", erase_line);
    if (done < total) {
        fmt::print(stderr, "generating [{:#<{}}{:<{}}] {}/{} {:.30}", "", filled, "", bar_width - filled, done, total,
                   kernel.name);
    }
}

}  // namespace

std::vector<ListEntry> Request::entries(ProblemParser parse) const {
    const int given = (problem_words.empty() ? 0 : 1) + (problem_file.empty() ? 0 : 1) + (is_list() ? 1 : 0);
    if (given != 1) {
        refuse("give either a problem, such as \"conv input=1x3x224x224 weight=64x3x7x7\", or --list FILE");
    }
    if (is_list()) {
        return read_list(list_file, parse);
    }
    const std::string text = problem_file.empty() ? fmt::to_string(fmt::join(problem_words, " ")) : read_file(problem_file);
    return {{"", parse(text), ""}};
}

CpuMachine Request::machine() const {
    if (lowercase(target) != "host") {
        refuse("--target {}: only 'host' is supported so far", excerpt(target));
    }
    CpuMachine host = host_machine();
    host.cores = cores.value_or(host.cores);
    return host;
}

Plan Request::plan(const ListEntry &entry, const CpuMachine &machine) const {
    const Schedule chosen = schedule_named(schedule);
    return refusing_at(entry.place, [&] { return make_plan(entry.problem, machine, chosen); });
}

std::vector<Kernel> Request::kernels(const std::vector<ListEntry> &entries, const std::string &library) const {
    check_kernel_name(library);
    const CpuMachine cpu = machine();
    std::vector<Kernel> planned;
    SymbolTable symbols;
    for (const ListEntry &entry : entries) {
        planned.push_back({is_list() ? library + '_' + entry.name : library, entry.problem, plan(entry, cpu)});
        refusing_at(entry.place, [&] { symbols.add(planned.back()); });
    }
    return planned;
}

LibraryOptions Request::library_options() const {
    LibraryOptions options;
    options.jobs = jobs.value_or(tw_usable_cpus());
    if (isatty(STDERR_FILENO) != 0) {
        options.progress = show_progress;
    }
    return options;
}

}  // namespace tilewright
