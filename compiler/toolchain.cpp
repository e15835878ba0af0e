#include "compiler/toolchain.h"

#include <stdexcept>

#include <fmt/ranges.h>

#include "compiler/files.h"
#include "compiler/processes.h"
#include "compiler/runtime_files.h"
#include "problem/words.h"

namespace tilewright {
namespace {

std::string require_program(std::string_view what, const std::vector<std::string> &names,
                            std::string_view package) {
    for (const std::string &name : names) {
        if (const std::filesystem::path path = find_program(name); !path.empty()) {
            return path.string();
        }
    }
    throw std::runtime_error(
        fmt::format("building a library needs {}, and found no {} on the PATH; install {}", what,
                    fmt::join(names, " or "), package));
}

}  // namespace

Toolchain::Toolchain(std::filesystem::path folder)
    : folder_(std::move(folder)),
      linker_(require_program("the system's linker", {"ld.bfd", "ld"}, "binutils")),
      compiler_(require_program("a C compiler", {"cc", "gcc", "clang"}, "gcc or clang")),
      objcopy_(require_program("objcopy", {"objcopy"}, "binutils")),
      archiver_(require_program("an archiver", {"ar"}, "binutils")) {}

void Toolchain::link_object(const std::string &wrapper, const std::vector<std::string> &objects,
                            const std::vector<std::string> &exported, const std::string &output) const {
    std::vector<std::string> sources = {wrapper};
    for (const auto &[path, text] : runtime_files()) {
        std::filesystem::create_directories((folder_ / path).parent_path());
        write_file(folder_ / path, text);
        if (path.ends_with(".c")) {
            sources.emplace_back(path);
        }
    }
    std::vector<std::string> compile = {
        compiler_,        "-c", "-std=c11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-I.", "-ffunction-sections",
        "-fdata-sections"};
    compile.insert(compile.end(), sources.begin(), sources.end());
    run(compile);

    // A list can outgrow a command line.
    std::string inputs = fmt::format("{}\n-u {}\n", fmt::join(objects, "\n"), fmt::join(exported, "\n-u "));
    for (const std::string &source : sources) {
        inputs += std::filesystem::path(source).stem().string() + ".o\n";
    }
    write_file(folder_ / "link-inputs.txt", inputs);
    write_file(folder_ / "exported.txt", fmt::format("{}\n", fmt::join(exported, "\n")));
    // Without --force-group-allocation, a later link would discard COMDAT sections that local symbols refer
    // to.
    run({linker_, "-r", "--force-group-allocation", "--gc-sections", "@link-inputs.txt", "-o", output});
    run({objcopy_, "--keep-global-symbols=exported.txt", output});
}

void Toolchain::make_static_library(const std::string &object, const std::string &output) const {
    run({archiver_, "rcsD", output, object});
}

void Toolchain::make_shared_library(const std::string &object, const std::string &output) const {
    run({compiler_, "-shared", object, "-o", output, "-Wl,-soname," + output, "-Wl,--no-undefined",
         "-Wl,--as-needed", "-lpthread", "-lm"});
}

void Toolchain::run(const std::vector<std::string> &arguments) const {
    if (const Outcome outcome = run_program(arguments, folder_); !outcome.succeeded()) {
        throw std::runtime_error(fmt::format("{} failed: {}", arguments[0], trimmed(outcome.text)));
    }
}

}  // namespace tilewright
