#include "compiler/toolchain/programs.h"

#include <cstdlib>
#include <stdexcept>

#include <fmt/ranges.h>

#include "compiler/cache/identity.h"
#include "support/processes.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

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
    return last_line(ask(compiler, "-dumpmachine"));
}

bool is_for(Isa isa, std::string_view machine) {
    return isa == Isa::aarch64 ? machine.starts_with("aarch64") || machine.starts_with("arm64")
                               : machine.starts_with("x86_64");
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
Command chosen_compiler(Isa isa, const std::string &flag) {
    if (!flag.empty()) {
        Command command = command_of(flag.starts_with('@') ? read_file(flag.substr(1)) : flag, "--cc");
        if (const std::string machine = machine_of(command); !is_for(isa, machine)) {
            refuse("--cc {}: compiles for '{}', and the target is {}", excerpt(flag), excerpt(machine),
                   facts_of(isa).name);
        }
        return command;
    }
    // One shell may build for several targets, and its CC can serve only one of them.
    if (const char *variable = std::getenv("CC"); variable != nullptr && !trimmed(variable).empty()) {
        if (Command command = command_of(variable, "CC"); is_for(isa, machine_of(command))) {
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

void find_companions(Programs &programs, bool is_clang) {
    // One Clang serves every target, as LLVM's tools do, while the binutils beside it serve only the host.
    const auto find = [&](std::string_view what, const std::string &llvm, const std::string &gnu) {
        return companion(programs.compiler, what, is_clang ? Command{llvm, gnu} : Command{gnu});
    };
    programs.linker = find("the target's linker", "ld.lld", "ld");
    programs.objcopy = find("the target's objcopy", "llvm-objcopy", "objcopy");
    programs.archiver = find("the target's archiver", "llvm-ar", "ar");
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

Programs find_programs(Isa isa, const std::string &c_compiler) {
    Programs programs;
    programs.compiler = chosen_compiler(isa, c_compiler);
    if (programs.compiler.empty() && is_native(isa)) {
        programs.linker = require_program("the system's linker", {"ld.bfd", "ld", "ld.lld"}, "binutils");
        programs.compiler = {require_program("a C compiler", {"cc", "gcc", "clang"}, "gcc or clang")};
        programs.objcopy = require_program("objcopy", {"objcopy", "llvm-objcopy"}, "binutils");
        programs.archiver = require_program("an archiver", {"ar", "llvm-ar"}, "binutils");
    } else if (programs.compiler.empty()) {
        const std::string usual = isa == Isa::aarch64 ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
        programs.compiler = {require_program("the target's C compiler", {usual}, "it")};
    }

    // The version speaks for a compiler that hides behind a wrapper.
    const std::string version = ask(programs.compiler, "--version");
    programs.compiler_identity =
        fmt::format("{} {} {}", programs.compiler, file_identity(programs.compiler[0]), version);
    if (programs.linker.empty()) {
        find_companions(programs, version.find("clang") != std::string::npos);
    }
    programs.linker_is_gold = ask({programs.linker}, "--version").starts_with("GNU gold");
    return programs;
}

}  // namespace tilewright
