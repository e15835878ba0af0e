#include "compiler/library.h"

#include <stdexcept>

#include <fmt/format.h>

#include "compiler/header.h"
#include "compiler/lowering.h"
#include "compiler/names.h"
#include "compiler/toolchain.h"
#include "compiler/wrapper.h"
#include "problem/text.h"
#include "problem/words.h"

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
                  std::span<const Lowered> lowered) {
    std::vector<Kernel> generated;
    Bundle pipelines;
    for (size_t i = 0; i < kernels.size(); ++i) {
        if (lowered[i].outcome.succeeded()) {
            generated.push_back(kernels[i]);
            pipelines.insert(lowered[i].files.begin(), lowered[i].files.end());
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
    write_file(toolchain.folder() / header_file, header_text(name, generated));
    write_file(toolchain.folder() / "wrapper.c", wrapper_text(header_file, callers, generated));
    toolchain.link_object("wrapper.c", objects, exported_symbols(generated), object_file);
}

Toolchain toolchain_for(std::span<const Kernel> kernels, const fs::path &folder,
                        const LoweringOptions &options) {
    return {folder, options.cache, kernels.empty() ? host_isa() : kernels.front().variants.front().target.isa,
            options.c_compiler};
}

}  // namespace

void require_generated(const Kernel &kernel, const Lowered &lowered) {
    if (!lowered.outcome.succeeded()) {
        throw std::runtime_error(
            fmt::format("could not generate {}: {}", to_text(kernel.problem), trimmed(lowered.outcome.text)));
    }
}

Library build_library(std::span<const Kernel> kernels, const LibraryOptions &options) {
    check_kernel_name(options.name);
    exported_symbols(kernels);

    const InterruptScope interrupt_scope;
    OutputFolder output(options.folder);
    const std::string binary = fmt::format("lib{}.{}", options.name, options.shared ? "so" : "a");
    const fs::path staged_header = output.add(options.name + ".h", true);
    const fs::path staged_binary = output.add(binary);
    const TemporaryFolder work;
    const Toolchain toolchain = toolchain_for(kernels, work.path(), options.lowering);

    const std::vector<Lowered> lowered = lower_kernels(kernels, options.lowering);
    for (size_t i = 0; i < kernels.size(); ++i) {
        require_generated(kernels[i], lowered[i]);
        for (const fs::path file : {stmt_file, assembly_file}) {
            if (lowered[i].files.contains(file)) {
                write_file(output.add(kernels[i].name + file.extension().string()),
                           lowered[i].files.at(file));
            }
        }
    }
    link_kernels(toolchain, options.name, kernels, lowered);
    if (options.shared) {
        toolchain.make_shared_library(object_file, binary);
    } else {
        toolchain.make_static_library(object_file, binary);
    }
    fs::copy_file(work.path() / header_file, staged_header);
    fs::copy_file(work.path() / binary, staged_binary);
    if (options.with_object) {
        fs::copy_file(work.path() / object_file, output.add(options.name + ".o"));
    }

    const std::vector<fs::path> paths = output.commit();
    return {paths[0], paths[1], lowered};
}

TemporaryLibrary::TemporaryLibrary(std::span<const Kernel> kernels, const LoweringOptions &options)
    : path_(folder_.path() / "kernels.so") {
    const Toolchain toolchain = toolchain_for(kernels, folder_.path(), options);
    lowered_ = lower_kernels(kernels, options);
    if (std::ranges::any_of(lowered_, &Outcome::succeeded, &Lowered::outcome)) {
        link_kernels(toolchain, "kernels", kernels, lowered_);
        toolchain.make_shared_library(object_file, path_.filename());
    }
}

}  // namespace tilewright
