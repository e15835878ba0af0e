#include "compiler/toolchain/toolchain.h"

#include <sstream>
#include <stdexcept>

#include <fmt/ranges.h>

#include "compiler/cache/identity.h"
#include "compiler/toolchain/runtime_files.h"
#include "support/files.h"
#include "support/processes.h"
#include "support/refusal.h"
#include "support/words.h"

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

std::string object_name(const std::filesystem::path &source) {
    return source.stem().string() + ".o";
}

}  // namespace

Toolchain::Toolchain(std::filesystem::path folder, Cache cache, Isa isa, const std::string &c_compiler)
    : folder_(std::move(folder)), cache_(std::move(cache)) {
    const bool is_arm = isa == Isa::aarch64;
    if (c_compiler.empty() && is_arm == (host_isa() == Isa::aarch64)) {
        linker_ = require_program("the system's linker", {"ld.bfd", "ld"}, "binutils");
        compiler_ = require_program("a C compiler", {"cc", "gcc", "clang"}, "gcc or clang");
        objcopy_ = require_program("objcopy", {"objcopy"}, "binutils");
        archiver_ = require_program("an archiver", {"ar"}, "binutils");
        return;
    }
    const std::string usual = is_arm ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
    compiler_ = require_program("the target's C compiler", {c_compiler.empty() ? usual : c_compiler}, "it");
    const auto ask = [&](const std::string &question) {
        return std::string(trimmed(run_program({compiler_, question}).text));
    };
    if (const std::string machine = ask("-dumpmachine");
        !machine.starts_with(is_arm ? "aarch64" : "x86_64")) {
        refuse("--cc {}: compiles for '{}', and the target is {}", printable(c_compiler), excerpt(machine),
               facts_of(isa).name);
    }
    linker_ = require_program("the target's linker", {ask("-print-prog-name=ld")}, "its binutils");
    objcopy_ = require_program("the target's objcopy", {ask("-print-prog-name=objcopy")}, "its binutils");
    archiver_ = require_program("the target's archiver", {ask("-print-prog-name=ar")}, "its binutils");
}

void Toolchain::compile(const std::string &source) const {
    run({compiler_, "-c", "-xc", "-std=c11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-I.", "-ffunction-sections",
         "-fdata-sections", source});
}

// Returns the objects' names.
std::vector<std::string> Toolchain::compile_runtime() const {
    write_embedded(runtime_files(), folder_);
    const std::string recipe = fmt::format("runtime {} {}", compiler_, file_identity(compiler_));
    Bundle objects = cache_.find(recipe).value_or(Bundle{});
    if (objects.empty()) {
        for (const EmbeddedFile &file : runtime_files()) {
            if (file.path.ends_with(".c")) {
                compile(std::string(file.path));
                objects[object_name(file.path)] = read_file(folder_ / object_name(file.path));
            }
        }
        cache_.keep(recipe, objects);
        cache_.trim();
    }
    std::vector<std::string> names;
    for (const auto &[name, bytes] : objects) {
        write_file(folder_ / names.emplace_back(name), bytes);
    }
    return names;
}

void Toolchain::link_object(const std::string &wrapper, const std::vector<std::string> &objects,
                            const std::vector<std::string> &exported, const std::string &output) const {
    const std::vector<std::string> runtime = compile_runtime();
    compile(wrapper);

    // A list can outgrow a command line.
    const std::string inputs =
        fmt::format("{}\n{}\n{}\n-u {}\n", fmt::join(objects, "\n"), object_name(wrapper),
                    fmt::join(runtime, "\n"), fmt::join(exported, "\n-u "));
    write_file(folder_ / "link-inputs.txt", inputs);
    write_file(folder_ / "exported.txt", fmt::format("{}\n", fmt::join(exported, "\n")));
    // Without --force-group-allocation, a later link would discard COMDAT sections that local symbols refer
    // to.
    run({linker_, "-r", "--force-group-allocation", "--gc-sections", "@link-inputs.txt", "-o", output});
    run({objcopy_, "--keep-global-symbols=exported.txt", output});
}

void Toolchain::make_program(const std::string &source, const std::string &output) const {
    run({compiler_, "-xc", "-std=c11", "-D_GNU_SOURCE", "-I.", source, "-o", output, "-ldl"});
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

int64_t loaded_bytes(const std::filesystem::path &folder, const std::vector<std::string> &objects) {
    std::vector<std::string> command = {require_program("size", {"size"}, "binutils"), "--totals"};
    command.insert(command.end(), objects.begin(), objects.end());
    const Outcome outcome = run_program(command, folder);
    // The last line starts with the totals of the code, the data and the zeroed data.
    std::istringstream totals{std::string(split(trimmed(outcome.text), "\n").back())};
    int64_t text = 0;
    int64_t data = 0;
    int64_t zeroed = 0;
    if (!outcome.succeeded() || !(totals >> text >> data >> zeroed)) {
        throw std::runtime_error(fmt::format("{} failed: {}", command[0], trimmed(outcome.text)));
    }
    return text + data + zeroed;
}

}  // namespace tilewright
