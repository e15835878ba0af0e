// A libFuzzer target for the reader that READER names. Each may refuse its input, and do nothing worse.
#include <map>
#include <sstream>

#include "harness/check/tensor_file.h"
#include "network/passes.h"
#include "network/program.h"
#include "network/reader.h"
#include "problem/list.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/io/tuning_records.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {
namespace {

void read_problem(std::string_view text) {
    const Problem problem = parse_problem(text);
    std::string again;
    if (!is_accepted([&] { again = to_text(parse_problem(to_text(problem))); }) ||
        again != to_text(problem)) {
        throw std::logic_error("the canonical text does not read back: " + to_text(problem));
    }
}

void read_plans(std::string_view text) {
    for (const auto &[problem, plan, name] : parse_plan_file(text)) {
        validate(parse_problem(to_text(problem)), plan);
    }
}

// Whatever the reader takes must also get through the passes.
void read_network(std::string_view text) {
    const network::Array weight({4, 4, 1, 1}, std::vector<float>(16, 2));
    network::Graph graph = network::parse_network(text, {{"w", weight}}, "");
    network::compile(graph);
}

void read_safetensors(std::string_view text) {
    std::istringstream file{std::string(text)};
    network::Weights(file).at("w").floats();
}

const std::map<std::string_view, void (*)(std::string_view)> readers = {
    {"problem", read_problem},
    {"list", [](std::string_view text) { parse_list(text, "list"); }},
    {"plan", read_plans},
    {"tuning", [](std::string_view text) { parse_tuning_records(text, {"avx2", 2, 32, 16, 32768, 524288}); }},
    {"network", read_network},
    {"safetensors", read_safetensors},
    {"npy", [](std::string_view text) { parse_npy(text); }},
};

}  // namespace
}  // namespace tilewright

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tilewright::is_accepted(
        [&] { tilewright::readers.at(READER)({reinterpret_cast<const char *>(data), size}); });
    return 0;
}
