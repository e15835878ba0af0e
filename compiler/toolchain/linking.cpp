#include "compiler/toolchain/linking.h"

#include <fmt/ranges.h>

#include "compiler/toolchain/symbols.h"
#include "compiler/toolchain/wasm_code.h"
#include "compiler/toolchain/wasm_objects.h"
#include "runtime/os.h"
#include "support/files.h"
#include "support/words.h"

namespace tilewright {
namespace {

using Words = std::vector<std::string>;

Words joined(Words first, const Words &second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

// A list can outgrow a command line, so this puts it in a file, and returns the argument that stands for it.
std::string response_file(const Toolchain &toolchain, const Words &words) {
    write_file(toolchain.folder() / "link-inputs.txt", fmt::format("{}\n", fmt::join(words, "\n")));
    return "@link-inputs.txt";
}

void link_whole_object(const Toolchain &toolchain, const LibraryParts &parts, Words inputs) {
    const Programs &programs = toolchain.programs();
    for (const std::string &symbol : parts.exported) {
        inputs.push_back("-u " + symbol);
    }
    write_file(toolchain.folder() / "exported.txt", fmt::format("{}\n", fmt::join(parts.exported, "\n")));
    Words link = {"-r", response_file(toolchain, inputs), "-o", whole_object_file};
    // Gold can do neither of these in a partial link.
    if (!programs.linker_is_gold) {
        link.emplace_back("--gc-sections");
        // Halide marks nothing, though its functions and ours return only to their callers, as a shadow stack
        // demands. IBT's mark would be false: its tasks are called through pointers, and have no `endbr64`.
        if (toolchain.target().architecture() == Architecture::x86_64) {
            link.insert(link.end(), {"-z", "shstk"});
        }
    }
    toolchain.run({programs.linker}, link);
    // COMDAT groups are dissolved, or a later link would discard sections that local symbols refer to.
    toolchain.run({programs.objcopy},
                  {"--remove-section=.group", "--keep-global-symbols=exported.txt", whole_object_file});
}

// Returns the argument that names the library's objects, once their inner symbols can meet no others.
std::string private_objects(const Toolchain &toolchain, const LibraryParts &parts) {
    const Words objects = joined(toolchain.write_objects(parts.objects), toolchain.compile_c(parts));
    const ObjectFormat format = toolchain.target().format();
    if (format == ObjectFormat::elf) {
        link_whole_object(toolchain, parts, objects);
        return whole_object_file;
    }
    InnerSymbols symbols(parts.name, {parts.exported.begin(), parts.exported.end()});
    for (const std::string &object : objects) {
        const std::filesystem::path path = toolchain.folder() / object;
        write_file(path, symbols.applied_to(read_file(path), format));
    }
    return response_file(toolchain, objects);
}

}  // namespace

std::string module_definition(const LibraryParts &parts) {
    return fmt::format("EXPORTS\n    \"{}\"\n", fmt::join(parts.exported, "\"\n    \""));
}

Words link_static_library(const Toolchain &toolchain, const LibraryParts &parts) {
    const std::string file =
        fmt::format(fmt::runtime(facts_of(toolchain.target().system).static_library), parts.name);
    toolchain.run(toolchain.programs().archiver, {"rcsD", file, private_objects(toolchain, parts)});
    return {file};
}

// Zig builds its own libraries anew for each level of optimisation, so every link asks for the same one.
Words link_shared_library(const Toolchain &toolchain, const LibraryParts &parts) {
    const SystemFacts &system = facts_of(toolchain.target().system);
    Words files = {fmt::format(fmt::runtime(system.shared_library), parts.name)};
    Words link = {"-shared", private_objects(toolchain, parts), "-o", files[0]};
    if (system.format == ObjectFormat::coff) {
        files.push_back(fmt::format(fmt::runtime(system.static_library), parts.name));
        write_file(toolchain.folder() / "exports.def", module_definition(parts));
        link.insert(link.end(), {"exports.def", "-O2", "-s", "-Wl,--out-implib," + files[1]});
    } else if (system.format == ObjectFormat::mach_o) {
        link.insert(link.end(), {"-O2", "-Wl,-install_name,@rpath/" + files[0]});
    } else {
        link.insert(link.end(), {"-Wl,-soname," + files[0], "-Wl,--no-undefined", "-Wl,--as-needed"});
    }
    toolchain.run_compiler(joined(link, system.link_flags));
    return files;
}

// Kernels index with signed 32-bit offsets in bytes. With no more memory than 2 GiB, no tensor can be too
// large for that. The linker puts the stack first, and its lowest addresses are more than any call needs.
Words link_wasm_modules(const Toolchain &toolchain, const LibraryParts &parts, int jobs) {
    Words common = toolchain.compile_c(parts);
    for (const std::string &symbol :
         joined(parts.exported, {"tw_allocate", "tw_free", "tw_set_cpus", "tw_lend_thread", "__stack_pointer",
                                 "__wasm_init_tls"})) {
        common.push_back("-Wl,--export=" + symbol);
    }
    const auto link = [&](const std::string &file, const Words &pipelines) {
        toolchain.run_compiler(
            {"-mexec-model=reactor", "-matomics", "-mbulk-memory", "-msimd128", "-O2", "-s", "-o", file,
             "-Wl,--shared-memory,--import-memory,--max-memory=2147483648",
             fmt::format("-Wl,-z,stack-size={}", lowest_wasm_address + TW_LEAST_STACK_BYTES),
             response_file(toolchain, joined(pipelines, common))});
        return file;
    };
    return {link(parts.name + ".wasm", plain_objects(toolchain, parts)),
            link(parts.name + ".relaxed.wasm", relaxed_objects(toolchain, parts, jobs))};
}

}  // namespace tilewright
