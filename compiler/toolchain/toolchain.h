// The system's C compiler and binutils, which join kernels, wrappers and runtime into one library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/cache/cache.h"
#include "compiler/toolchain/programs.h"

namespace tilewright {

// Every step works in one folder, on files that we named, so none of the user's paths reaches a command line.
class Toolchain {
public:
    // `c_compiler` is as `find_programs` takes it.
    Toolchain(std::filesystem::path folder, Cache cache, Isa isa, const std::string &c_compiler);

    const std::filesystem::path &folder() const { return folder_; }

    // Compiles the runtime and `wrapper`, and links them with `objects` into one object, in which every
    // symbol but `exported` is local. Any number of such objects, and of other Halide runtimes, can share a
    // program.
    void link_object(const std::string &wrapper, const std::string &header,
                     const std::vector<std::string> &objects, const std::vector<std::string> &exported,
                     const std::string &output) const;

    void make_program(const std::string &source, const std::string &output) const;
    void make_static_library(const std::string &object, const std::string &output) const;
    void make_shared_library(const std::string &object, const std::string &output) const;

private:
    void compile(const std::string &source) const;
    std::vector<std::string> compile_cached(const std::vector<std::string> &sources, const Cache &cache,
                                            const std::string &recipe) const;
    std::vector<std::string> compile_runtime() const;
    void compile_wrapper(const std::string &wrapper, const std::string &header) const;
    void run_compiler(const std::vector<std::string> &arguments) const;
    void run(const std::vector<std::string> &arguments) const;

    std::filesystem::path folder_;
    Cache cache_;
    Isa isa_;
    Programs programs_;
};

// The bytes that some objects in `folder` add to a running program, as binutils' `size` counts them.
int64_t loaded_bytes(const std::filesystem::path &folder, const std::vector<std::string> &objects);

}  // namespace tilewright
