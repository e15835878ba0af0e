// Finds the C compiler that the user means, and the binutils that go with it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/toolchain/target.h"

namespace tilewright {

struct Programs {
    std::vector<std::string> compiler;  // A program, and the arguments that come before ours.
    std::string compiler_identity;      // It changes whenever the compiler's output might.
    std::vector<std::string> archiver;
    std::string linker, objcopy;  // Only ELF needs these.
    bool linker_is_gold = false;
};

// `c_compiler` is a command, or `@FILE` for one in a file. If it is empty, the variable CC is used where that
// compiles for the target, and otherwise the usual compiler. Throws, naming the program, if one is missing.
Programs find_programs(const Target &target, const std::string &c_compiler);

// Returns the Python that TILEWRIGHT_PYTHON names, or that our wheel is installed in, or else any. The path
// is empty if there is none.
std::filesystem::path find_python();

// Returns the path of the first of `names` that exists. Otherwise it throws, and says to install `package`.
std::string require_program(std::string_view what, const std::vector<std::string> &names,
                            std::string_view package);

}  // namespace tilewright
