#include "tests/fixtures.h"

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {

std::filesystem::path source_path(const std::string &relative) {
    return std::filesystem::path(SOURCE_FOLDER) / relative;
}

std::filesystem::path built_path(const std::string &relative) {
    return std::filesystem::path(TESTS_BINARY_FOLDER) / relative;
}

std::vector<nlohmann::json> read_vectors(const std::string &file) {
    const std::string text = read_file(source_path("tests/data/" + file));
    std::vector<nlohmann::json> lines;
    for (const std::string_view line : split(trimmed(text), "\n")) {
        lines.push_back(nlohmann::json::parse(line));
    }
    return lines;
}

Convolution convolution(const std::string &text) {
    return parse_problem(text).get<Convolution>();
}

std::string refusal_of(const std::function<void()> &action) {
    try {
        action();
    } catch (const Refusal &refusal) {
        return refusal.what();
    }
    return "accepted";
}

testing::AssertionResult contains(const std::string &text, const std::string &part) {
    return testing::AssertionResult(text.find(part) != std::string::npos)
           << "looked for '" << part << "' in: " << text;
}

CpuMachine avx2_machine(int64_t cores) {
    return {"avx2", cores, 32, 16, 32768, 524288};
}

std::vector<CpuMachine> assorted_machines() {
    return {avx2_machine(),
            {"avx512", 56, 64, 32, 49152, 2097152, 1, far_l3_bytes_per_cycle, 1},
            {"neon", 8, 16, 32, 65536, 1048576},
            {"tiny", 1, 4, 4, 1024, 4096}};
}

}  // namespace tilewright
