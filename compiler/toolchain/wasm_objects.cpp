#include "compiler/toolchain/wasm_objects.h"

#include <stdexcept>

#include "compiler/toolchain/wasm_code.h"
#include "support/files.h"
#include "support/processes.h"

namespace tilewright {
namespace {

std::string mended_plain(const std::string &object) {
    return mended_wasm(object).value_or(object);
}

// Halide has optimised the code already, and each of its functions lists the instructions that it may use.
void compile_relaxed(const Toolchain &toolchain, const LibraryParts &parts, const std::string &symbol,
                     const std::string &object) {
    constexpr std::string_view features = R"("target-features"=")";
    std::string source = parts.llvm_assembly.at(symbol + ".ll");
    for (size_t at = source.find(features); at != std::string::npos; at = source.find(features, at + 1)) {
        source.insert(at + features.size(), "+relaxed-simd,");
    }
    write_file(toolchain.folder() / (symbol + ".ll"), source);
    toolchain.run_compiler({"-c", "-O3", "-Xclang", "-disable-llvm-passes", "-matomics", "-mbulk-memory",
                            "-msimd128", "-mrelaxed-simd", symbol + ".ll", "-o", object});
    const std::optional<std::string> mended = mended_wasm(read_file(toolchain.folder() / object));
    write_file(toolchain.folder() / object, mended ? *mended : mended_plain(parts.objects.at(symbol + ".o")));
}

}  // namespace

std::vector<std::string> plain_objects(const Toolchain &toolchain, const LibraryParts &parts) {
    Bundle objects = parts.objects;
    for (auto &[name, bytes] : objects) {
        bytes = mended_plain(bytes);
    }
    return toolchain.write_objects(objects);
}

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
