#include "compiler/lowered.h"

#include <fmt/format.h>

#include "compiler/elf.h"
#include "compiler/files.h"
#include "compiler/lowering.h"

namespace tilewright {
namespace {

constexpr const char *seconds_file = "seconds";

}  // namespace

int64_t Lowered::code_bytes() const {
    int64_t bytes = 0;
    for (const auto &[name, content] : files) {
        bytes += name.ends_with(".o") ? loaded_bytes(content) : 0;
    }
    return bytes;
}

std::vector<Lowered> lower_kernels(std::span<const Kernel> kernels, const LoweringOptions &options) {
    std::vector<std::string> recipes;
    std::map<std::string, Lowered> by_recipe;
    std::vector<size_t> missing;
    for (const Kernel &kernel : kernels) {
        const std::string &recipe = recipes.emplace_back(
            fmt::format("{}{} {}", kernel.recipe(), options.with_stmt, options.with_assembly));
        if (by_recipe.contains(recipe)) {
            continue;
        }
        Lowered &lowered = by_recipe[recipe];
        if (const std::optional<Bundle> files = options.cache.find(recipe)) {
            lowered = {{0, "", std::stod(files->at(seconds_file))}, true, *files};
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
        Lowered &lowered = by_recipe[recipes[missing[job]]];
        lowered.outcome = outcome;
        if (outcome.succeeded()) {
            lowered.files = read_bundle(work.path() / std::to_string(job));
            lowered.files[seconds_file] = std::to_string(outcome.seconds);
            options.cache.keep(recipes[missing[job]], lowered.files);
        }
        report();
    });
    if (!missing.empty()) {
        options.cache.trim();
    }

    std::vector<Lowered> all;
    all.reserve(recipes.size());
    for (const std::string &recipe : recipes) {
        all.push_back(by_recipe[recipe]);
    }
    return all;
}

}  // namespace tilewright
