// Keeps a library's inner symbols to itself, where no partial link can make them local.
#pragma once

#include <set>
#include <string>

#include "compiler/toolchain/target.h"

namespace tilewright {

// The runtime's and the pipelines' symbols get the library's name before their own, so that any number of
// libraries, and of other Halide runtimes, can share a program. We edit the symbol tables ourselves, since
// the one objcopy that can do so in every format does not come with zig, and a project needs no tool at all.
class InnerSymbols {
public:
    InnerSymbols(const std::string &library, std::set<std::string> exported)
        : prefix_("tw_" + library + "_"), exported_(std::move(exported)) {}

    // Returns the object with its symbols renamed. Where the format can, all but the exported are hidden too.
    std::string applied_to(std::string object, ObjectFormat format);

    // Returns the name by which the library knows a symbol of its C.
    std::string renamed(const std::string &symbol);

    // The symbols that have been given the prefix so far.
    const std::set<std::string> &prefixed() const { return prefixed_; }

private:
    void edit_elf(std::string &object);
    void edit_coff(std::string &object);
    void edit_mach_o(std::string &object);

    std::string prefix_;
    std::set<std::string> exported_, prefixed_;
};

}  // namespace tilewright
