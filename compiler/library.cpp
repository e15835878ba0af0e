#include "compiler/library.h"

#include <set>
#include <stdexcept>

#include <fmt/format.h>

#include "compiler/c_interface.h"
#include "compiler/files.h"
#include "compiler/lowering.h"
#include "compiler/processes.h"
#include "compiler/toolchain.h"
#include "problem/text.h"
#include "problem/words.h"
#include "schedules/tiling/plan_json.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

constexpr const char *recipe_file = "recipe.txt";

// All that a kernel's lowered files depend on, this program included.
std::string recipe(const Kernel &kernel, const LibraryOptions &options) {
    const fs::path program = "/proc/self/exe";
    return fmt::format("{}\n{}\n{}\n{}\n{} {}\n{} {}\n", kernel.name, to_text(kernel.problem),
                       to_json_text(kernel.plan), host_target_name(), options.emit_stmt,
                       options.emit_assembly, fs::file_size(program),
                       fs::last_write_time(program).time_since_epoch().count());
}

// Leaves each kernel's files in a folder of its name under `store`, and returns how long each took.
std::vector<double> lower_kernels(std::span<const Kernel> kernels, const LibraryOptions &options,
                                  const fs::path &store) {
    std::vector<const Kernel *> stale;
    for (const Kernel &kernel : kernels) {
        const fs::path kept = store / kernel.name / recipe_file;
        if (!fs::exists(kept) || read_file(kept) != recipe(kernel, options)) {
            stale.push_back(&kernel);
        }
    }

    std::vector<double> seconds(kernels.size());
    size_t done = 0;
    if (options.progress && !stale.empty()) {
        options.progress(done, stale.size(), *stale.front());
    }
    const auto lower = [&](size_t index) {
        // The recipe goes first and comes last, so that it vouches only for whole files.
        const Kernel &kernel = *stale[index];
        const fs::path folder = store / kernel.name;
        fs::remove(folder / recipe_file);
        fs::remove_all(folder);
        fs::create_directories(folder);
        lower_kernel(kernel, folder, options.emit_stmt, options.emit_assembly);
        write_file(folder / recipe_file, recipe(kernel, options));
        return std::string();
    };
    run_forked(stale.size(), options.jobs, lower, [&](size_t index, const Outcome &outcome) {
        const Kernel &kernel = *stale[index];
        if (!outcome.succeeded()) {
            throw std::runtime_error(fmt::format("could not generate {} ({}): {}", kernel.name,
                                                 to_text(kernel.problem), trimmed(outcome.text)));
        }
        seconds[&kernel - kernels.data()] = outcome.seconds;
        if (options.progress) {
            options.progress(++done, stale.size(), kernel);
        }
    });
    return seconds;
}

}  // namespace

Library build_library(std::span<const Kernel> kernels, const LibraryOptions &options) {
    check_kernel_name(options.name);
    SymbolTable exported;
    for (const Kernel &kernel : kernels) {
        exported.add(kernel);
    }

    const InterruptScope interrupt_scope;
    OutputFolder output(options.folder);
    const std::string binary = fmt::format("lib{}.{}", options.name, options.shared ? "so" : "a");
    const fs::path staged_header = output.add(options.name + ".h", true);
    const fs::path staged_binary = output.add(binary);
    const TemporaryFolder work;
    const Toolchain toolchain(work.path());

    fs::path store = work.path() / "kernels";
    if (!options.incremental_folder.empty()) {
        store = options.incremental_folder / options.name;
        OutputFolder(store).commit();
    }
    const std::vector<double> seconds = lower_kernels(kernels, options, store);

    std::vector<std::string> objects;
    for (const Kernel &kernel : kernels) {
        const fs::path lowered = store / kernel.name;
        for (const fs::path &file : std::set<fs::path>(fs::directory_iterator(lowered), {})) {
            if (file.extension() == ".o") {
                fs::copy_file(file, work.path() / objects.emplace_back(fmt::format("{}.o", objects.size())));
            }
        }
        if (options.emit_stmt) {
            fs::copy_file(lowered / stmt_file, output.add(kernel.name + ".stmt"));
        }
        if (options.emit_assembly) {
            fs::copy_file(lowered / assembly_file, output.add(kernel.name + ".s"));
        }
    }

    const std::string object = "kernels.o";
    write_file(staged_header, header_text(options.name, kernels));
    fs::copy_file(staged_header, work.path() / "interface.h");
    write_file(work.path() / "wrapper.c", wrapper_text("interface.h", kernels));
    toolchain.link_object("wrapper.c", objects, exported.symbols(), object);
    if (options.shared) {
        toolchain.make_shared_library(object, binary);
    } else {
        toolchain.make_static_library(object, binary);
    }
    fs::copy_file(work.path() / binary, staged_binary);
    if (options.emit_object) {
        fs::copy_file(work.path() / object, output.add(options.name + ".o"));
    }

    const std::vector<fs::path> paths = output.commit();
    return {paths[0], paths[1], seconds};
}

}  // namespace tilewright
