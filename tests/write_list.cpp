// write_list awkward|edges AWKWARD.jsonl OUTPUT writes one of the derived lists of test kernels.
#include <sstream>

#include <nlohmann/json.hpp>

#include "compiler/toolchain/host.h"
#include "problem/text.h"
#include "schedules/tiling/planner.h"
#include "support/files.h"
#include "support/words.h"

namespace tilewright {
namespace {

std::string awkward_list(const std::string &jsonl) {
    std::istringstream lines(jsonl);
    std::string list;
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
        const auto entry = nlohmann::json::parse(line);
        const auto problem = entry.at("problem").get<std::string>();
        ++number;
        if (entry.at("expect") == "ok") {
            list += fmt::format("line{}: {}\n", number, problem);
        }
    }
    return list;
}

// Extents of 1, and of one either side of the tile that this machine's planner takes for an ample layer.
std::string edges_list() {
    const RegisterTile tile =
        std::get<ConvolutionPlan>(
            make_plan(
                parse_problem("conv input=1x64x60x60 weight=64x64x3x3 layout=channels_last math=strict"),
                host_machine()))
            .tile;
    std::string list;
    for (const int64_t m : {int64_t{1}, tile.m - 1, tile.m, tile.m + 1}) {
        for (const int64_t n : {int64_t{1}, tile.n - 1, tile.n, tile.n + 1}) {
            list += fmt::format(
                "m{0}_n{1}: conv input=1x{2}x{0} weight={1}x{2}x3 padding=1 layout=channels_last "
                "math=strict\n",
                m, n, m == 1 ? 1 : tile.lanes + m - tile.m);
        }
    }
    for (const int64_t width : {int64_t{1}, tile.lanes - 1, tile.lanes, tile.lanes + 1}) {
        list += fmt::format("fold{0}: pad_grad input=1x2x{0}x{0} padding=1,1 mode=replicate\n", width);
    }
    return list;
}

}  // namespace
}  // namespace tilewright

int main(int argc, char **argv) try {
    using namespace tilewright;
    const std::vector<std::string> arguments(argv, argv + argc);
    write_file(arguments.at(3),
               arguments.at(1) == "awkward" ? awkward_list(read_file(arguments.at(2))) : edges_list());
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "write_list: %s\n", error.what());
    return 1;
}
