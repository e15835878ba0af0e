#include "compiler/toolchain/programs.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <fmt/ranges.h>

#include "compiler/cache/identity.h"
#include "support/processes.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;
using Command = std::vector<std::string>;

std::string ask(Command command, const std::string &question) {
    command.push_back(question);
    const Outcome outcome = run_program(command);
    if (!outcome.succeeded()) {
        throw std::runtime_error(
            fmt::format("{} failed: {}", fmt::join(command, " "), trimmed(outcome.text)));
    }
    return std::string(trimmed(outcome.text));
}

// A compiler may first warn about the arguments that the question leaves unused.
std::string last_line(std::string_view text) {
    return std::string(text.substr(text.rfind('\n') + 1));
}

std::string machine_of(const Command &compiler) {
    // Zig may warn after it has answered.
    const std::string answer = ask(compiler, "-dumpmachine");
    std::vector<std::string_view> lines = split(answer, "\n");
    std::erase_if(lines, [](std::string_view line) { return line.find(' ') != std::string_view::npos; });
    return lines.empty() ? answer : std::string(lines.back());
}

bool is_for(const Target &target, std::string_view machine) {
    const bool has_architecture =
        machine.starts_with(facts_of(target.architecture()).name) ||
        (target.architecture() == Architecture::aarch64 && machine.starts_with("arm64"));
    return has_architecture && std::ranges::any_of(facts_of(target.system).triple_words, [&](auto word) {
               return machine.find(word) != std::string_view::npos;
           });
}

// A path that has spaces in it needs no quotes, if it stands alone.
Command command_of(const std::string &text, std::string_view origin) {
    Command command =
        find_program(text).empty() ? refusing_at(origin, [&] { return shell_words(text); }) : Command{text};
    if (command.empty()) {
        refuse("{}: names no program", origin);
    }
    command[0] = require_program(fmt::format("the C compiler that {} names", origin), {command[0]}, "it");
    return command;
}

// Returns nothing if the user chose none.
Command chosen_compiler(const Target &target, const std::string &flag) {
    if (!flag.empty()) {
        Command command = command_of(flag.starts_with('@') ? read_file(flag.substr(1)) : flag, "--cc");
        if (const std::string machine = machine_of(command); !is_for(target, machine)) {
            refuse("--cc {}: compiles for '{}', and the target is {}", excerpt(flag), excerpt(machine),
                   target.description());
        }
        return command;
    }
    // One shell may build for several targets, and its CC can serve only one of them.
    if (const char *variable = std::getenv("CC"); variable != nullptr && !trimmed(variable).empty()) {
        Command command = command_of(variable, "CC");
        const std::string machine = machine_of(command);
        // Linux's compilers will do for Android only if the user asks for them.
        if (is_for(target, machine) &&
            (target.system != System::android || machine.find("android") != std::string::npos)) {
            return command;
        }
    }
    return {};
}

// A compiler repeats a name that it cannot find, and the PATH is then searched for it.
std::string companion(const Command &compiler, std::string_view what, const std::vector<std::string> &names) {
    std::vector<std::string> answers;
    for (const std::string &name : names) {
        if (!find_program(answers.emplace_back(last_line(ask(compiler, "-print-prog-name=" + name))))
                 .empty()) {
            break;
        }
    }
    return require_program(what, answers, "the compiler's binutils");
}

void find_companions(Programs &programs, ObjectFormat format, bool is_clang) {
    // One Clang serves every target, as LLVM's tools do, while the binutils beside it serve only the host.
    const auto find = [&](std::string_view what, const std::string &llvm, const std::string &gnu) {
        return companion(programs.compiler, what, is_clang ? Command{llvm, gnu} : Command{gnu});
    };
    const Command &compiler = programs.compiler;
    if (format == ObjectFormat::elf) {
        programs.linker = find("the target's linker", "ld.lld", "ld");
        programs.objcopy = find("the target's objcopy", "llvm-objcopy", "objcopy");
    } else if (const auto verb = std::find(compiler.begin() + 1, compiler.end(), "cc");
               verb != compiler.end()) {
        // Zig has its tools as verbs.
        programs.archiver.assign(compiler.begin(), verb);
        programs.archiver.emplace_back("ar");
    }
    if (programs.archiver.empty() && format != ObjectFormat::wasm) {
        programs.archiver = {find("the target's archiver", "llvm-ar", "ar")};
    }
}

// The package ziglang puts no `zig` on the PATH.
std::string find_zig(System system) {
    if (const fs::path python = find_python(); !python.empty()) {
        const Outcome found = run_program({python, "-c", "import ziglang; print(ziglang.__path__[0])"}, "/");
        if (found.succeeded()) {
            return last_line(trimmed(found.text)) + "/zig";
        }
    }
    return require_program(fmt::format("a compiler for --system {}", facts_of(system).name),
                           {"zig", "python-zig"}, "one with pip install \"tilewright[cross]\", or give --cc");
}

Command cross_compiler(const Target &target) {
    const SystemFacts &system = facts_of(target.system);
    const std::string_view architecture = facts_of(target.architecture()).name;
    if (!system.zig_name.empty()) {
        // Left alone, zig adds debugging data, and checks that need its own library.
        return {find_zig(target.system),
                "cc",
                "-target",
                fmt::format("{}-{}", architecture, system.zig_name),
                "-g0",
                "-fno-sanitize=all",
                "-fno-stack-protector"};
    }
    if (target.system == System::android) {
        refuse("--system android: give --emit project, for the NDK to build; or the NDK's clang in --cc");
    }
    return {
        require_program("the target's C compiler", {fmt::format("{}-linux-gnu-gcc", architecture)}, "it")};
}

// LLVM 21 swaps the operands of relaxed SIMD's multiply-add, and earlier ones cannot read Halide's output.
void require_wasm_compiler(const Command &compiler, const std::string &version) {
    constexpr std::string_view heading = "clang version ";
    constexpr int least = 22;
    const size_t start = version.find(heading);
    if (start == std::string::npos ||
        std::strtol(version.c_str() + start + heading.size(), nullptr, 10) < least) {
        refuse("--system web: needs Clang {} or later, as in ziglang 0.17, and {} is '{}'", least,
               printable(compiler[0]), excerpt(split(version, "\n").front()));
    }
}

}  // namespace

std::string require_program(std::string_view what, const std::vector<std::string> &names,
                            std::string_view package) {
    for (const std::string &name : names) {
        if (const std::filesystem::path path = find_program(name); !path.empty()) {
            return path.string();
        }
    }
    throw std::runtime_error(
        fmt::format("building a library needs {}, and found no {} on the PATH; install {}", what,
                    printable(fmt::format("{}", fmt::join(names, " or "))), package));
}

// A wheel puts the tool at PREFIX/lib/pythonX.Y/site-packages/tilewright/bin/tilewright.
fs::path find_python() {
    if (const char *named = std::getenv("TILEWRIGHT_PYTHON"); named != nullptr && *named != '\0') {
        return find_program(named);
    }
    const fs::path version =
        (fs::read_symlink("/proc/self/exe") / "../../../..").lexically_normal().parent_path();
    const fs::path own = version.parent_path().parent_path() / "bin" / version.filename();
    return version.filename().string().starts_with("python") && fs::exists(own) ? own
                                                                                : find_program("python3");
}

Programs find_programs(const Target &target, const std::string &c_compiler) {
    Programs programs;
    programs.compiler = chosen_compiler(target, c_compiler);
    if (programs.compiler.empty() && target.is_native()) {
        programs.linker = require_program("the system's linker", {"ld.bfd", "ld", "ld.lld"}, "binutils");
        programs.compiler = {require_program("a C compiler", {"cc", "gcc", "clang"}, "gcc or clang")};
        programs.objcopy = require_program("objcopy", {"objcopy", "llvm-objcopy"}, "binutils");
        programs.archiver = {require_program("an archiver", {"ar", "llvm-ar"}, "binutils")};
    } else if (programs.compiler.empty()) {
        programs.compiler = cross_compiler(target);
    }

    // The version speaks for a compiler that hides behind a wrapper.
    const std::string version = ask(programs.compiler, "--version");
    programs.compiler_identity =
        fmt::format("{} {} {}", programs.compiler, file_identity(programs.compiler[0]), version);
    if (target.format() == ObjectFormat::wasm) {
        require_wasm_compiler(programs.compiler, version);
    }
    if (programs.linker.empty()) {
        find_companions(programs, target.format(), version.find("clang") != std::string::npos);
    }
    programs.linker_is_gold =
        !programs.linker.empty() && ask({programs.linker}, "--version").starts_with("GNU gold");
    return programs;
}

}  // namespace tilewright
