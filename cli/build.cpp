#include "cli/verbs.h"
#include "problem/vocabulary.h"

namespace tilewright {

ExitStatus run_build(const Request &request, const BuildFlags &flags) {
    const std::vector<Kernel> kernels = request.kernels(request.entries(), flags.name);
    LibraryOptions options = {flags.name, flags.folder, flags.shared, false, request.generation_options()};
    const auto emit_words = std::to_array<Spelling<bool *>>({
        {"stmt", &options.generation.with_stmt},
        {"asm", &options.generation.with_assembly},
        {"obj", &options.with_object},
    });
    for (const std::string &kind : flags.emit) {
        *value_for(kind, emit_words, "--emit kind") = true;
    }

    const Library library = build_library(kernels, options);
    if (!flags.quiet) {
        const auto note = [](int64_t count, std::string_view what) {
            return count > 0 ? fmt::format(", {} {}", count, what) : "";
        };
        const auto is_tuned = [](const Kernel &kernel) {
            return kernel.plan().schedule == name_of(Schedule::tuned);
        };
        fmt::print(
            "wrote {} and {}: {}{}{}\n", printable(library.header.string()),
            printable(library.binary.string()), counted(std::ssize(kernels), "kernel"),
            request.tuning_file.empty() ? ""
                                        : fmt::format(", {} tuned", std::ranges::count_if(kernels, is_tuned)),
            note(std::ranges::count(library.kernels, true, &GeneratedKernel::was_cached), "from the cache"));
    }
    return exit_success;
}

}  // namespace tilewright
