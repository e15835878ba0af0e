#include "compiler/toolchain/toolchain.h"

#include <sstream>
#include <stdexcept>

#include <fmt/ranges.h>

#include "compiler/cache/bundle.h"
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

Toolchain::Toolchain(std::filesystem::path folder, Cache cache, Isa isa, const std::string &c_compiler)
    : folder_(std::move(folder)),
      cache_(std::move(cache)),
      isa_(isa),
      programs_(find_programs(isa, c_compiler)) {}

// These come after the user's own flags, and undo those that would break the library: symbols must be visible
// to be exported, a partial link needs machine code, and our folder's name must not reach debugging data.
void Toolchain::compile(const std::string &source) const {
    run_compiler({"-c", "-xc", "-std=c11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-iquote.", "-I.",
                  "-ffunction-sections", "-fdata-sections", "-fvisibility=default", "-fno-lto",
                  "-fno-fast-math", "-fdebug-prefix-map=" + canonical(folder_).string() + "=.", source});
}

// Returns the objects' names. `recipe` tells these sources from any others in the cache.
std::vector<std::string> Toolchain::compile_cached(const std::vector<std::string> &sources,
                                                   const Cache &cache, const std::string &recipe) const {
    const std::string key = fmt::format("{}\n{}", programs_.compiler_identity, recipe);
    Bundle objects = find_bundle(cache, key).value_or(Bundle{});
    if (objects.empty()) {
        for (const std::string &source : sources) {
            compile(source);
            objects[object_name(source)] = read_file(folder_ / object_name(source));
        }
        keep_bundle(cache, key, objects);
        cache.trim();
    }
    std::vector<std::string> names;
    for (const auto &[name, bytes] : objects) {
        write_file(folder_ / names.emplace_back(name), bytes);
    }
    return names;
}

std::vector<std::string> Toolchain::compile_runtime() const {
    write_embedded(runtime_files(), folder_);
    std::vector<std::string> sources;
    for (const EmbeddedFile &file : runtime_files()) {
        if (file.path.ends_with(".c")) {
            sources.emplace_back(file.path);
        }
    }
    return compile_cached(sources, cache_, "runtime");
}

// A network's wrapper takes about a second, which is much of a build that has nothing else to generate.
void Toolchain::compile_wrapper(const std::string &wrapper, const std::string &header) const {
    constexpr size_t least_cached_bytes = 64 << 10;
    const std::string text = read_file(folder_ / header) + read_file(folder_ / wrapper);
    compile_cached({wrapper}, text.size() < least_cached_bytes ? Cache() : cache_, wrapper + "\n" + text);
}

void Toolchain::link_object(const std::string &wrapper, const std::string &header,
                            const std::vector<std::string> &objects, const std::vector<std::string> &exported,
                            const std::string &output) const {
    const std::vector<std::string> runtime = compile_runtime();
    compile_wrapper(wrapper, header);

    // A list can outgrow a command line.
    const std::string inputs =
        fmt::format("{}\n{}\n{}\n-u {}\n", fmt::join(objects, "\n"), object_name(wrapper),
                    fmt::join(runtime, "\n"), fmt::join(exported, "\n-u "));
    write_file(folder_ / "link-inputs.txt", inputs);
    write_file(folder_ / "exported.txt", fmt::format("{}\n", fmt::join(exported, "\n")));
    std::vector<std::string> link = {programs_.linker, "-r", "@link-inputs.txt", "-o", output};
    // Gold can do neither of these in a partial link.
    if (!programs_.linker_is_gold) {
        link.emplace_back("--gc-sections");
        // Halide marks nothing, though its functions and ours return only to their callers, as a shadow stack
        // demands. IBT's mark would be false: its tasks are called through pointers, and have no `endbr64`.
        if (isa_ != Isa::aarch64) {
            link.insert(link.end(), {"-z", "shstk"});
        }
    }
    run(link);
    // COMDAT groups are dissolved, or a later link would discard sections that local symbols refer to.
    run({programs_.objcopy, "--remove-section=.group", "--keep-global-symbols=exported.txt", output});
}

void Toolchain::make_program(const std::string &source, const std::string &output) const {
    run_compiler({"-xc", "-std=c11", "-D_GNU_SOURCE", "-iquote.", source, "-o", output, "-ldl"});
}

void Toolchain::make_static_library(const std::string &object, const std::string &output) const {
    run({programs_.archiver, "rcsD", output, object});
}

void Toolchain::make_shared_library(const std::string &object, const std::string &output) const {
    run_compiler({"-shared", object, "-o", output, "-Wl,-soname," + output, "-Wl,--no-undefined",
                  "-Wl,--as-needed", "-lpthread", "-lm"});
}

// The user's warnings are for the user's code, and might be errors.
void Toolchain::run_compiler(const std::vector<std::string> &arguments) const {
    std::vector<std::string> command = programs_.compiler;
    std::erase_if(command, asks_for_coverage);
    command.emplace_back("-w");
    command.insert(command.end(), arguments.begin(), arguments.end());
    run(command);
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
