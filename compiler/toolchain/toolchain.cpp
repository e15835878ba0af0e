#include "compiler/toolchain/toolchain.h"

#include <sstream>
#include <stdexcept>

#include <fmt/ranges.h>

#include "compiler/toolchain/runtime_files.h"
#include "support/files.h"
#include "support/processes.h"
#include "support/words.h"

namespace tilewright {
namespace {

std::string object_name(const std::filesystem::path &source) {
    return source.stem().string() + ".o";
}

// A program would write its counts into our temporary folder, long after that has gone.
bool asks_for_coverage(const std::string &flag) {
    return flag.starts_with("-fprofile-") || flag == "--coverage" || flag == "-ftest-coverage" ||
           flag.starts_with("-fcoverage-");
}

}  // namespace

Toolchain::Toolchain(std::filesystem::path folder, Cache cache, const Target &target,
                     const std::string &c_compiler)
    : folder_(std::move(folder)),
      cache_(std::move(cache)),
      target_(target),
      programs_(find_programs(target, c_compiler)) {}

// These come after the user's own flags, and undo those that would break the library: symbols must be visible
// to be exported, a partial link needs machine code, and our folder's name must not reach debugging data.
std::vector<std::string> Toolchain::c_flags() const {
    std::vector<std::string> flags = {"-c",
                                      "-xc",
                                      "-std=c11",
                                      "-D_GNU_SOURCE",
                                      "-O2",
                                      "-iquote.",
                                      "-I.",
                                      "-fvisibility=default",
                                      "-fno-lto",
                                      "-fno-fast-math",
                                      "-ffp-contract=off",
                                      "-fdebug-prefix-map=" + canonical(folder_).string() + "=."};
    switch (target_.format()) {
    case ObjectFormat::elf:
        flags.insert(flags.end(), {"-fPIC", "-ffunction-sections", "-fdata-sections"});
        break;
    // MinGW would reach other objects' functions through pointers that all of a program's libraries share.
    case ObjectFormat::coff: flags.insert(flags.end(), {"-mcmodel=small", "-fno-function-sections"}); break;
    case ObjectFormat::mach_o: break;
    case ObjectFormat::wasm: flags.insert(flags.end(), {"-matomics", "-mbulk-memory", "-msimd128"}); break;
    }
    return flags;
}

std::vector<std::string> Toolchain::write_objects(const Bundle &objects) const {
    std::vector<std::string> names;
    for (const auto &[name, bytes] : objects) {
        write_file(folder_ / names.emplace_back(name), bytes);
    }
    return names;
}

std::vector<std::string> Toolchain::cached_objects(
    const std::string &recipe, const std::function<std::vector<std::string>()> &make) const {
    const std::string key = fmt::format("{}\n{}", programs_.compiler_identity, recipe);
    Bundle objects = find_bundle(cache_, key).value_or(Bundle{});
    if (objects.empty()) {
        for (const std::string &name : make()) {
            objects[name] = read_file(folder_ / name);
        }
        keep_bundle(cache_, key, objects);
        cache_.trim();
    }
    return write_objects(objects);
}

std::vector<std::string> Toolchain::compile(const std::vector<std::string> &sources) const {
    std::vector<std::string> objects;
    for (const std::string &source : sources) {
        std::vector<std::string> arguments = c_flags();
        arguments.insert(arguments.end(), {source, "-o", objects.emplace_back(object_name(source))});
        run_compiler(arguments);
    }
    return objects;
}

// A network's wrapper takes about a second, which is much of a build that has nothing else to generate.
std::vector<std::string> Toolchain::compile_c(const LibraryParts &parts) const {
    constexpr size_t least_cached_bytes = 64 << 10;
    write_embedded(runtime_files(), folder_);
    write_file(folder_ / interface_file, parts.interface);
    write_file(folder_ / wrapper_file, parts.wrapper);
    const auto compile_wrapper = [&] { return compile({wrapper_file}); };
    const std::string text = parts.interface + parts.wrapper;
    std::vector<std::string> objects =
        text.size() < least_cached_bytes ? compile_wrapper() : cached_objects(text, compile_wrapper);
    std::ranges::copy(cached_objects(fmt::format("runtime for {}", facts_of(target_.system).name),
                                     [&] { return compile(runtime_sources(target_.system)); }),
                      std::back_inserter(objects));
    return objects;
}

void Toolchain::make_program(const std::string &source, const std::string &output) const {
    std::vector<std::string> arguments = {"-std=c11", "-D_GNU_SOURCE", "-O2", "-iquote.",
                                          "-xc",      source,          "-o",  output};
    if (target_.format() == ObjectFormat::elf) {
        arguments.emplace_back("-ldl");
    }
    run_compiler(arguments);
}

// The user's warnings are for the user's code, and might be errors.
void Toolchain::run_compiler(const std::vector<std::string> &arguments) const {
    std::vector<std::string> command = programs_.compiler;
    std::erase_if(command, asks_for_coverage);
    command.emplace_back("-w");
    run(command, arguments);
}

void Toolchain::run(std::vector<std::string> program, const std::vector<std::string> &arguments) const {
    program.insert(program.end(), arguments.begin(), arguments.end());
    if (const Outcome outcome = run_program(program, folder_); !outcome.succeeded()) {
        throw std::runtime_error(fmt::format("{} failed: {}", program[0], trimmed(outcome.text)));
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
