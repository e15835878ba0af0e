// Runs the target's C compiler, and the programs that go with it.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "compiler/toolchain/library_parts.h"
#include "compiler/toolchain/programs.h"

namespace tilewright {

// Every step works in one folder, on files that we named, so none of the user's paths reaches a command line.
class Toolchain {
public:
    // `c_compiler` is as `find_programs` takes it.
    Toolchain(std::filesystem::path folder, Cache cache, const Target &target, const std::string &c_compiler);

    const std::filesystem::path &folder() const { return folder_; }
    const Target &target() const { return target_; }
    const Programs &programs() const { return programs_; }

    // Each of these returns the names of the objects that it leaves in the folder.
    std::vector<std::string> write_objects(const Bundle &objects) const;
    std::vector<std::string> compile_c(const LibraryParts &parts) const;  // The wrapper, and the runtime.
    // `make` compiles some objects, unless the cache has them. `recipe` tells them from any others there.
    std::vector<std::string> cached_objects(const std::string &recipe,
                                            const std::function<std::vector<std::string>()> &make) const;

    void make_program(const std::string &source, const std::string &output) const;

    void run_compiler(const std::vector<std::string> &arguments) const;
    void run(std::vector<std::string> program, const std::vector<std::string> &arguments) const;

private:
    std::vector<std::string> c_flags() const;
    std::vector<std::string> compile(const std::vector<std::string> &sources) const;

    std::filesystem::path folder_;
    Cache cache_;
    Target target_;
    Programs programs_;
};

// The bytes that some objects in `folder` add to a running program, as binutils' `size` counts them.
int64_t loaded_bytes(const std::filesystem::path &folder, const std::vector<std::string> &objects);

}  // namespace tilewright
