#include "cli/model_request.h"
#include "cli/verbs.h"
#include "problem/vocabulary.h"

namespace tilewright {
namespace {

LibraryOptions options_for(const Request &request, const BuildFlags &flags, bool &with_json) {
    LibraryOptions options = {flags.name, flags.folder, flags.shared,
                              false,      false,        request.generation_options()};
    const auto emit_words = std::to_array<Spelling<bool *>>({
        {"stmt", &options.generation.with_stmt},
        {"asm", &options.generation.with_assembly},
        {"obj", &options.with_object},
        {"json", &with_json},
        {"project", &options.as_project},
    });
    for (const std::string &kind : flags.emit) {
        *value_for(kind, emit_words, "--emit kind") = true;
    }
    return options;
}

std::string files_text(const std::vector<std::filesystem::path> &files) {
    std::string text;
    for (const std::filesystem::path &file : files) {
        text += (text.empty() ? "" : &file == &files.back() ? " and " : ", ") + printable(file.string());
    }
    return text;
}

std::string kernels_text(const Request &request, std::span<const Kernel> kernels, const Library &library) {
    const auto is_tuned = [](const Kernel &kernel) {
        return kernel.plan().schedule == name_of(Schedule::tuned);
    };
    const auto cached = std::ranges::count(library.kernels, true, &GeneratedKernel::was_cached);
    return counted(std::ssize(kernels), "kernel") +
           (request.tuning_file.empty()
                ? ""
                : fmt::format(", {} tuned", std::ranges::count_if(kernels, is_tuned))) +
           (cached > 0 ? fmt::format(", {} from the cache", cached) : "");
}

}  // namespace

ExitStatus run_build(const Request &request, const BuildFlags &flags) {
    const std::vector<Kernel> kernels = request.kernels(request.entries(), flags.name);
    bool with_json = false;
    const LibraryOptions options = options_for(request, flags, with_json);
    if (with_json) {
        refuse("--emit json: needs --model; `plan --json` describes a kernel");
    }
    const Library library = build_library(kernels, options);
    if (!flags.quiet) {
        fmt::print("wrote {}: {}\n", files_text(library.files), kernels_text(request, kernels, library));
    }
    return exit_success;
}

ExitStatus run_model_build(const Request &request, const BuildFlags &flags) {
    bool with_json = false;
    const LibraryOptions options = options_for(request, flags, with_json);
    const PlannedNetwork network = plan_model(request, lower_model(request), flags.name);
    Facade facade = network_facade(network);
    if (with_json) {
        facade.files[flags.name + ".json"] = plan_json_text(network);
    }
    Library library = build_library(network.kernels, options, &facade);
    if (!flags.quiet) {
        library.files.push_back(options.folder / (flags.name + ".safetensors"));
        fmt::print("wrote {}: {} in {}\n", files_text(library.files),
                   counted(std::ssize(network.program.calls), "step"),
                   kernels_text(request, network.kernels, library));
    }
    return exit_success;
}

}  // namespace tilewright
