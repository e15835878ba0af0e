#include "compiler/toolchain/project.h"

#include <regex>

#include <fmt/ranges.h>

#include "compiler/toolchain/linking.h"
#include "compiler/toolchain/runtime_files.h"
#include "compiler/toolchain/symbols.h"

namespace tilewright {
namespace {

// Every C file starts with this, which gives its functions the names that the objects have been given.
std::string prelude(InnerSymbols &symbols, const std::vector<std::string> &sources) {
    static const std::regex function(R"(\b((tw|halide)_\w+)\()");
    for (const std::string &source : sources) {
        const std::string text(runtime_file(source));
        for (std::sregex_iterator found(text.begin(), text.end(), function), end; found != end; ++found) {
            symbols.renamed((*found)[1]);
        }
    }
    std::string text =
        "/* The library's inner functions carry its name, so that they meet no other library's. */\n";
    for (const std::string &symbol : std::set(symbols.prefixed())) {
        text += fmt::format("#define {} {}\n", symbol, symbols.renamed(symbol));
    }
    return text + "#include \"runtime/msvc.h\"\n";
}

std::string cmake_lists(const std::string &name, const Target &target, bool shared,
                        const std::vector<std::string> &inputs) {
    const SystemFacts &system = facts_of(target.system);
    return fmt::format(
        R"({heading}, for {architecture} on {system}. Take it in with add_subdirectory, and link `{name}`.
cmake_minimum_required(VERSION 3.22)
project({name} LANGUAGES C)

add_library({name} {kind}
    {inputs})
target_include_directories({name} PUBLIC "${{CMAKE_CURRENT_SOURCE_DIR}}" PRIVATE {name}.src)
target_compile_definitions({name} PRIVATE _GNU_SOURCE)
set_target_properties({name} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF C_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF INTERPROCEDURAL_OPTIMIZATION OFF)
if(MSVC)
    target_compile_options({name} PRIVATE /w /fp:precise $<$<C_COMPILER_ID:MSVC>:/experimental:c11atomics>)
else()
    target_compile_options({name} PRIVATE -O2 -w -fno-fast-math -ffp-contract=off)
endif()
{linking})",
        fmt::arg("heading", project_heading), fmt::arg("architecture", facts_of(target.architecture()).name),
        fmt::arg("system", system.name), fmt::arg("name", name),
        fmt::arg("kind", shared ? "SHARED" : "STATIC"),
        fmt::arg("inputs", fmt::to_string(fmt::join(inputs, "\n    "))),
        fmt::arg("linking", system.link_flags.empty()
                                ? ""
                                : fmt::format("target_link_libraries({} PUBLIC {})\n", name,
                                              fmt::join(system.link_flags, " "))));
}

}  // namespace

Bundle project_files(const LibraryParts &parts, const Target &target, bool shared) {
    const bool is_coff = target.format() == ObjectFormat::coff;
    Bundle files;
    std::vector<std::string> inputs;
    const auto add = [&](std::string_view file, std::string_view bytes) {
        return files.emplace(fmt::format("{}.src/{}", parts.name, file), bytes).first->first;
    };

    InnerSymbols symbols(parts.name, {parts.exported.begin(), parts.exported.end()});
    for (const auto &[file, bytes] : parts.objects) {
        inputs.push_back(add(is_coff ? file + "bj" : file, symbols.applied_to(bytes, target.format())));
    }
    const std::vector<std::string> sources = runtime_sources(target.system);
    add("tw_prelude.h", prelude(symbols, sources));
    for (const std::string &source : sources) {
        inputs.push_back(add(source, fmt::format("#include \"tw_prelude.h\"\n{}", runtime_file(source))));
    }
    for (const EmbeddedFile &file : runtime_files()) {
        if (file.path.ends_with(".h")) {
            add(file.path, file.text);
        }
    }
    add(interface_file, parts.interface);
    // What the library's own header declares is all that a shared library exports.
    inputs.push_back(add(wrapper_file, fmt::format("#include \"tw_prelude.h\"\n"
                                                   "#pragma GCC visibility push(default)\n"
                                                   "#include \"../{}.h\"\n"
                                                   "#pragma GCC visibility pop\n{}",
                                                   parts.name, parts.wrapper)));
    if (is_coff && shared) {
        inputs.push_back(add("exports.def", module_definition(parts)));
    }
    files["CMakeLists.txt"] = cmake_lists(parts.name, target, shared, inputs);
    return files;
}

}  // namespace tilewright
