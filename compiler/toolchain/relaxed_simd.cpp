// Relaxed SIMD leaves some results to the engine. That does no harm in a multiply-add, where Halide has
// marked the sums that may be fused or not. But LLVM has one switch for all of these instructions, and then
// takes a minimum that may lose a NaN for one that must keep it. So its assembly is read before it is used.
#include "compiler/toolchain/relaxed_simd.h"

#include <fmt/format.h>

#include "support/files.h"
#include "support/processes.h"
#include "support/words.h"

namespace tilewright {
namespace {

std::string replaced(std::string_view text, std::string_view old, std::string_view fresh) {
    std::string result;
    for (size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
        result.append(text.substr(0, at)).append(fresh);
        text.remove_prefix(at + old.size());
    }
    return result.append(text);
}

bool relaxes_only_multiply_adds(std::string_view assembly) {
    return replaced(replaced(assembly, ".relaxed_madd", ""), ".relaxed_nmadd", "").find(".relaxed_") ==
           std::string::npos;
}

// Halide has optimised the code already, and each of its functions lists the instructions that it may use.
void compile_relaxed(const Toolchain &toolchain, const LibraryParts &parts, const std::string &symbol,
                     const std::string &object) {
    const std::filesystem::path &folder = toolchain.folder();
    write_file(folder / (symbol + ".ll"),
               replaced(parts.llvm_assembly.at(symbol + ".ll"), R"("target-features"=")",
                        R"("target-features"="+relaxed-simd,)"));
    const auto compile = [&](std::vector<std::string> arguments) {
        arguments.insert(arguments.end(), {"-matomics", "-mbulk-memory", "-msimd128", "-mrelaxed-simd"});
        toolchain.run_compiler(arguments);
    };
    compile({"-S", "-O3", "-Xclang", "-disable-llvm-passes", symbol + ".ll", "-o", symbol + ".s"});
    // These are the instructions that it would have chosen without the switch, with their operands in order.
    const std::string assembly = replaced(
        replaced(read_file(folder / (symbol + ".s")), ".relaxed_min", ".pmin"), ".relaxed_max", ".pmax");
    if (relaxes_only_multiply_adds(assembly)) {
        write_file(folder / (symbol + ".s"), assembly);
        compile({"-c", symbol + ".s", "-o", object});
    } else {
        write_file(folder / object, parts.objects.at(symbol + ".o"));
    }
}

}  // namespace

std::vector<std::string> relaxed_objects(const Toolchain &toolchain, const LibraryParts &parts, int jobs) {
    std::vector<std::string> symbols;
    std::vector<std::string> objects;
    for (const auto &[file, text] : parts.llvm_assembly) {
        objects.push_back(symbols.emplace_back(std::filesystem::path(file).stem()) + ".relaxed.o");
    }
    // A pipeline's symbol holds the digest of its recipe.
    const auto compile = [&](size_t job) {
        toolchain.cached_objects(objects[job], [&] {
            compile_relaxed(toolchain, parts, symbols[job], objects[job]);
            return std::vector{objects[job]};
        });
        return std::string();
    };
    run_forked(objects.size(), jobs, compile, [](size_t /*job*/, const Outcome &outcome) {
        if (!outcome.succeeded()) {
            throw std::runtime_error(outcome.text);
        }
    });
    return objects;
}

}  // namespace tilewright
