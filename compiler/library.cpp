#include "compiler/library.h"

#include <stdexcept>

#include <fmt/format.h>

#include "compiler/emit/halide_objects.h"
#include "compiler/emit/header.h"
#include "compiler/emit/header_parts.h"
#include "compiler/emit/names.h"
#include "compiler/emit/wrapper.h"
#include "compiler/loader.h"
#include "compiler/toolchain/linking.h"
#include "compiler/toolchain/project.h"
#include "problem/text.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> exported_symbols(std::span<const Kernel> kernels) {
    SymbolTable table;
    for (const Kernel &kernel : kernels) {
        table.add(kernel);
    }
    return table.functions();
}

LibraryParts parts_of(const std::string &name, std::span<const Kernel> kernels,
                      std::span<const GeneratedKernel> generated, const Facade *facade, bool hides_kernels) {
    std::vector<Kernel> linked;
    Bundle pipelines;
    for (size_t i = 0; i < kernels.size(); ++i) {
        if (generated[i].outcome.succeeded()) {
            linked.push_back(kernels[i]);
            pipelines.insert(generated[i].files.begin(), generated[i].files.end());
        }
    }
    LibraryParts parts;
    parts.name = name;
    std::string callers;
    for (auto &[file, bytes] : pipelines) {
        if (file.ends_with(".o")) {
            parts.objects[file] = std::move(bytes);
        } else if (file.ends_with(".ll")) {
            parts.llvm_assembly[file] = std::move(bytes);
        } else if (file.ends_with(".c")) {
            callers += bytes;
        }
    }
    parts.interface = header_text(name, linked);
    parts.wrapper = wrapper_text(interface_file, callers, linked) + status_function_source(name);
    parts.exported = hides_kernels ? std::vector<std::string>{} : exported_symbols(linked);
    parts.exported.push_back(status_function(name));
    if (facade != nullptr) {
        parts.interface = header_text(name + "_kernels", linked) + facade->header;
        parts.wrapper += facade->source(generated);
        parts.exported.insert(parts.exported.end(), facade->functions.begin(), facade->functions.end());
    }
    return parts;
}

Target target_of(std::span<const Kernel> kernels, const GenerationOptions &options) {
    return kernels.empty() ? options.target : kernels.front().variants.front().target;
}

void check_options(const LibraryOptions &options, const Target &target) {
    if (target.system == System::web && (options.shared || options.as_project)) {
        refuse("{}: --system web writes only a module", options.shared ? "--shared" : "--emit project");
    }
    if (options.with_object && (options.as_project || target.format() != ObjectFormat::elf)) {
        refuse(
            "--emit obj: only a library for Linux or Android is one object; a project has one for each "
            "pipeline");
    }
    if (const fs::path lists = options.folder / "CMakeLists.txt";
        options.as_project && fs::is_regular_file(lists) && !read_file(lists).starts_with(project_heading)) {
        refuse("--emit project: would replace {}; give --output a folder of its own",
               printable(lists.string()));
    }
}

// Files by name, in the order in which the user is told of them.
using Products = std::vector<std::pair<std::string, std::string>>;

Products read_products(const Toolchain &toolchain, const std::vector<std::string> &files) {
    Products products;
    for (const std::string &file : files) {
        products.emplace_back(file, read_file(toolchain.folder() / file));
    }
    return products;
}

Products web_products(const Toolchain &toolchain, LibraryParts parts, const WebInterface &web, int jobs) {
    parts.wrapper += web.source;
    parts.exported.insert(parts.exported.end(), web.functions.begin(), web.functions.end());
    Products products = read_products(toolchain, link_wasm_modules(toolchain, parts, jobs));
    const std::string module =
        web_module_text(parts.name, web, products[0].second.size(), products[1].second.size());
    products.insert(products.begin(),
                    {{parts.name + ".mjs", module}, {parts.name + ".d.mts", web_types_text(web)}});
    return products;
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

    const Target target = target_of(kernels, options.generation);
    check_options(options, target);

    const InterruptScope interrupt_scope;
    OutputFolder output(options.folder);
    const TemporaryFolder work;
    // A compiler that is missing is named before the slow work.
    std::optional<Toolchain> toolchain;
    if (!options.as_project) {
        toolchain.emplace(work.path(), options.generation.cache, target, options.generation.c_compiler);
    }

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
    const LibraryParts parts = parts_of(options.name, kernels, generated, facade, facade != nullptr);
    Products products;
    Bundle others = facade != nullptr ? facade->files : Bundle{};
    if (!toolchain) {
        others.merge(project_files(parts, target, options.shared));
        products.emplace_back("CMakeLists.txt", others.extract("CMakeLists.txt").mapped());
    } else if (target.system == System::web) {
        products = web_products(*toolchain, parts, facade != nullptr ? facade->web : web_interface(kernels),
                                options.generation.jobs);
    } else {
        products = read_products(
            *toolchain, (options.shared ? link_shared_library : link_static_library)(*toolchain, parts));
    }
    if (target.system != System::web) {
        products.emplace(products.begin(), options.name + ".h",
                         facade != nullptr ? facade->header : parts.interface);
    }
    if (options.with_object) {
        others[options.name + ".o"] = read_file(work.path() / whole_object_file);
    }

    Library library = {{}, generated};
    for (const auto &[file, bytes] : products) {
        const fs::path staged = output.add(file, file.ends_with(".h"));
        write_file(staged, bytes);
        if (const fs::path linked = work.path() / file; fs::exists(linked) && !file.ends_with(".h")) {
            fs::permissions(staged, fs::status(linked).permissions());
        }
        library.files.push_back(options.folder / file);
    }
    for (const auto &[file, bytes] : others) {
        write_file(output.add(file), bytes);
    }
    output.commit();
    return library;
}

TemporaryLibrary::TemporaryLibrary(std::span<const Kernel> kernels, const GenerationOptions &options,
                                   const Facade *facade) {
    const Toolchain toolchain(folder_.path(), options.cache, target_of(kernels, options), options.c_compiler);
    require_loadable_in(folder_.path());
    lowered_ = generate_kernels(kernels, options);
    for (size_t i = 0; facade != nullptr && i < kernels.size(); ++i) {
        require_generated(kernels[i], lowered_[i]);
    }
    if (facade != nullptr || std::ranges::any_of(lowered_, &Outcome::succeeded, &GeneratedKernel::outcome)) {
        const LibraryParts parts = parts_of("kernels", kernels, lowered_, facade, false);
        path_ = folder_.path() / (toolchain.target().system == System::web
                                      ? link_wasm_modules(toolchain, parts, options.jobs)
                                      : link_shared_library(toolchain, parts))
                                     .front();
    }
}

}  // namespace tilewright
