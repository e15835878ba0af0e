#include "compiler/generation.h"

#include <fmt/format.h>

#include "compiler/emit/halide_objects.h"
#include "compiler/toolchain/toolchain.h"
#include "support/files.h"

namespace tilewright {
namespace {

constexpr const char *seconds_file = "seconds";

}  // namespace

int64_t GeneratedKernel::code_bytes() const {
    const TemporaryFolder folder;
    std::vector<std::string> objects;
    for (const auto &[name, content] : files) {
        if (name.ends_with(".o")) {
            write_file(folder.path() / objects.emplace_back(name), content);
        }
    }
    return objects.empty() ? 0 : loaded_bytes(folder.path(), objects);
}

std::vector<GeneratedKernel> generate_kernels(std::span<const Kernel> kernels,
                                              const GenerationOptions &options) {
    std::vector<std::string> recipes;
    std::map<std::string, GeneratedKernel> by_recipe;
    std::vector<size_t> missing;
    for (const Kernel &kernel : kernels) {
        const std::string &recipe = recipes.emplace_back(
            fmt::format("{}{} {}", kernel.recipe(), options.with_stmt, options.with_assembly));
        if (by_recipe.contains(recipe)) {
            continue;
        }
        GeneratedKernel &generated = by_recipe[recipe];
        if (const std::optional<Bundle> files = find_bundle(options.cache, recipe)) {
            generated = {{0, "", std::stod(files->at(seconds_file))}, true, *files};
        } else {
            missing.push_back(recipes.size() - 1);
        }
    }

    const TemporaryFolder work;
    size_t done = 0;
    const auto report = [&] {
        if (options.progress && !missing.empty()) {
            options.progress(done++, missing.size(), "generating");
        }
    };
    const auto lower = [&](size_t job) {
        limit_time(options.limit_seconds);
        const std::filesystem::path folder = work.path() / std::to_string(job);
        std::filesystem::create_directory(folder);
        lower_kernel(kernels[missing[job]], folder, options.with_stmt, options.with_assembly);
        return std::string();
    };
    report();
    run_forked(missing.size(), options.jobs, lower, [&](size_t job, const Outcome &outcome) {
        GeneratedKernel &generated = by_recipe[recipes[missing[job]]];
        generated.outcome = outcome;
        if (outcome.succeeded()) {
            generated.files = read_bundle(work.path() / std::to_string(job));
            generated.files[seconds_file] = std::to_string(outcome.seconds);
            keep_bundle(options.cache, recipes[missing[job]], generated.files);
        }
        report();
    });
    if (!missing.empty()) {
        options.cache.trim();
    }

    std::vector<GeneratedKernel> all;
    all.reserve(recipes.size());
    for (const std::string &recipe : recipes) {
        all.push_back(by_recipe[recipe]);
    }
    return all;
}

}  // namespace tilewright
