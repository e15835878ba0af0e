#include "compiler/library.h"

#include <stdexcept>

#include <fmt/format.h>

#include "compiler/emit/halide_objects.h"
#include "compiler/emit/header.h"
#include "compiler/emit/header_parts.h"
#include "compiler/emit/names.h"
#include "compiler/emit/wrapper.h"
#include "compiler/loader.h"
#include "compiler/toolchain/toolchain.h"
#include "problem/text.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

constexpr const char *header_file = "interface.h";
constexpr const char *object_file = "kernels.o";

std::vector<std::string> exported_symbols(std::span<const Kernel> kernels) {
    SymbolTable table;
    for (const Kernel &kernel : kernels) {
        table.add(kernel);
    }
    return table.functions();
}

// Leaves `header_file` and `object_file` in the toolchain's folder.
void link_kernels(const Toolchain &toolchain, const std::string &name, std::span<const Kernel> kernels,
                  std::span<const GeneratedKernel> generated, const Facade *facade, bool hides_kernels) {
    std::vector<Kernel> linked;
    Bundle pipelines;
    for (size_t i = 0; i < kernels.size(); ++i) {
        if (generated[i].outcome.succeeded()) {
            linked.push_back(kernels[i]);
            pipelines.insert(generated[i].files.begin(), generated[i].files.end());
        }
    }
    std::vector<std::string> objects;
    std::string callers;
    for (const auto &[file, bytes] : pipelines) {
        if (file.ends_with(".o")) {
            write_file(toolchain.folder() / objects.emplace_back(file), bytes);
        } else if (file.ends_with(".c")) {
            callers += bytes;
        }
    }
    std::string header = header_text(name, linked);
    std::string source = wrapper_text(header_file, callers, linked) + status_function_source(name);
    std::vector<std::string> exported = hides_kernels ? std::vector<std::string>{} : exported_symbols(linked);
    exported.push_back(status_function(name));
    if (facade != nullptr) {
        header = header_text(name + "_kernels", linked) + facade->header;
        source += facade->source(generated);
        exported.insert(exported.end(), facade->functions.begin(), facade->functions.end());
    }
    write_file(toolchain.folder() / header_file, header);
    write_file(toolchain.folder() / "wrapper.c", source);
    toolchain.link_object("wrapper.c", header_file, objects, exported, object_file);
}

Toolchain toolchain_for(std::span<const Kernel> kernels, const fs::path &folder,
                        const GenerationOptions &options) {
    return {folder, options.cache, kernels.empty() ? host_isa() : kernels.front().variants.front().target.isa,
            options.c_compiler};
}

}  // namespace

void require_generated(const Kernel &kernel, const GeneratedKernel &generated) {
    if (!generated.outcome.succeeded()) {
        throw std::runtime_error(fmt::format("could not generate {}: {}", to_text(kernel.problem),
                                             trimmed(generated.outcome.text)));
    }
}

Library build_library(std::span<const Kernel> kernels, const LibraryOptions &options, const Facade *facade) {
    check_kernel_name(options.name);
    // Names that collide are refused here, before anything is generated.
    if (std::ranges::count(exported_symbols(kernels), status_function(options.name)) > 0) {
        refuse("the name '{}' belongs to the library itself; rename that kernel",
               status_function(options.name));
    }

    const InterruptScope interrupt_scope;
    OutputFolder output(options.folder);
    const std::string binary = fmt::format("lib{}.{}", options.name, options.shared ? "so" : "a");
    const fs::path staged_header = output.add(options.name + ".h", true);
    const fs::path staged_binary = output.add(binary);
    const TemporaryFolder work;
    const Toolchain toolchain = toolchain_for(kernels, work.path(), options.generation);

    const std::vector<GeneratedKernel> generated = generate_kernels(kernels, options.generation);
    for (size_t i = 0; i < kernels.size(); ++i) {
        require_generated(kernels[i], generated[i]);
        for (const fs::path file : {stmt_file, assembly_file}) {
            if (generated[i].files.contains(file)) {
                write_file(output.add(kernels[i].name + file.extension().string()),
                           generated[i].files.at(file));
            }
        }
    }
    link_kernels(toolchain, options.name, kernels, generated, facade, facade != nullptr);
    if (options.shared) {
        toolchain.make_shared_library(object_file, binary);
    } else {
        toolchain.make_static_library(object_file, binary);
    }
    write_file(staged_header, facade != nullptr ? facade->header : read_file(work.path() / header_file));
    if (facade != nullptr) {
        for (const auto &[file, bytes] : facade->files) {
            write_file(output.add(file), bytes);
        }
    }
    fs::copy_file(work.path() / binary, staged_binary);
    if (options.with_object) {
        fs::copy_file(work.path() / object_file, output.add(options.name + ".o"));
    }

    const std::vector<fs::path> paths = output.commit();
    return {paths[0], paths[1], generated};
}

TemporaryLibrary::TemporaryLibrary(std::span<const Kernel> kernels, const GenerationOptions &options,
                                   const Facade *facade)
    : path_(folder_.path() / "kernels.so") {
    require_loadable_in(folder_.path());
    const Toolchain toolchain = toolchain_for(kernels, folder_.path(), options);
    lowered_ = generate_kernels(kernels, options);
    for (size_t i = 0; facade != nullptr && i < kernels.size(); ++i) {
        require_generated(kernels[i], lowered_[i]);
    }
    if (std::ranges::any_of(lowered_, &Outcome::succeeded, &GeneratedKernel::outcome)) {
        link_kernels(toolchain, "kernels", kernels, lowered_, facade, false);
        toolchain.make_shared_library(object_file, path_.filename());
    }
}

}  // namespace tilewright
