#include "cli/verbs.h"
#include "problem/vocabulary.h"

namespace tilewright {
namespace {

constexpr auto emit_words = std::to_array<Spelling<bool LibraryOptions::*>>({
    {"stmt", &LibraryOptions::emit_stmt},
    {"asm", &LibraryOptions::emit_assembly},
    {"obj", &LibraryOptions::emit_object},
});

}  // namespace

ExitStatus run_build(const Request &request, const BuildFlags &flags) {
    LibraryOptions options = request.library_options();
    options.name = flags.name;
    options.folder = flags.folder;
    options.shared = flags.shared;
    options.incremental_folder = flags.incremental_folder;
    for (const std::string &kind : flags.emit) {
        options.*value_for(kind, emit_words, "--emit kind") = true;
    }

    const std::vector<Kernel> kernels = request.kernels(request.entries(), options.name);
    const Library library = build_library(kernels, options);
    if (!flags.quiet) {
        const auto reused = std::ranges::count(library.lowering_seconds, 0.0);
        fmt::print("wrote {} and {}: {} kernel{}{}\n", printable(library.header.string()),
                   printable(library.binary.string()), kernels.size(), kernels.size() == 1 ? "" : "s",
                   reused > 0 ? fmt::format(", {} unchanged", reused) : "");
    }
    return exit_success;
}

}  // namespace tilewright
