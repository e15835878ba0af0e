// The 2-D convolution of AKG: a table of tuned tilings, a fallback, and an explicit override.
#include <algorithm>

#include <fmt/ranges.h>

#include "problem/layout.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "problem/validate.h"
#include "schedules/tiling/ascend/chip_plan.h"
#include "support/embedded.h"
#include "support/integers.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright::ascend {

std::span<const EmbeddedFile> table_files();  // The build makes this function from akg_table.txt.

namespace {

constexpr int64_t operand_bytes = 2;

// `h` and `w` count rows and columns of the padded input.
struct Tiles {
    int64_t h = 0;
    int64_t co = cube;
    int64_t m = cube;
    int64_t k = cube;
    int64_t n = cube;
    int64_t w = 0;
    bool bypass = true;
};

int64_t input_for(int64_t results, const ConvAxis &axis) {
    return (results - 1) * axis.stride + axis.window();
}

int64_t results_from(int64_t inputs, const ConvAxis &axis) {
    return (inputs - axis.window()) / axis.stride + 1;
}

// A tile that is as large as the input stands for the whole axis, padding included.
int64_t with_padding(int64_t tile, const ConvAxis &axis) {
    return tile == axis.input ? axis.padded_input() : tile;
}

Tiles tiles_from(const std::vector<int64_t> &v, const Convolution &problem) {
    const ConvAxis width = problem.width();
    return {v[0], v[1],
            v[2], v[3],
            v[4], v.size() > 5 ? with_padding(v[5], width) : input_for(conv_output_extent(width), width)};
}

std::optional<Tiles> look_up(Convolution layer) {
    const Convolution plain;
    layer.bias = layer.bias == Bias::none ? Bias::none : Bias::tensor_type;
    layer.mode = plain.mode;
    layer.activation = plain.activation;
    layer.slope = plain.slope;
    layer.dtype = plain.dtype;
    layer.layout = plain.layout;
    layer.output_layout = plain.output_layout;
    layer.math = plain.math;
    for (const std::string_view line : split(table_files().front().text, "\n")) {
        const std::vector<std::string_view> columns = split(line, "|");
        if (!line.empty() && !line.starts_with('#') && parse_problem(columns[0]) == layer) {
            Tiles tiles = tiles_from(parse_integers(columns[1]), layer);
            tiles.bypass = trimmed(columns[2]) == "1";
            return tiles;
        }
    }
    return std::nullopt;
}

// A layer that is not in the table takes whole rows. It takes the fewest with which only the last tile reads
// the bottom padding.
Tiles fallback(const Convolution &problem) {
    const ConvAxis height = problem.height();
    const int64_t rows = conv_output_extent(height);
    int64_t tile_rows = 1;
    while (tile_rows < rows &&
           input_for(round_up(rows, tile_rows) - tile_rows, height) > height.padding.begin + height.input) {
        ++tile_rows;
    }
    return tiles_from({input_for(tile_rows, height), cube, cube, cube, cube}, problem);
}

Tiles explicit_tiles(std::vector<int64_t> values, const Convolution &problem) {
    const std::string setting = fmt::format("--tiles {}", fmt::join(values, ","));
    if (values.size() != 5 && values.size() != 6) {
        refuse("{}: expected h,co,m,k,n or h,co,m,k,n,w", setting);
    }
    if (std::ranges::min(values) < 1 || std::ranges::max(values) > max_axis_extent) {
        refuse("{}: each must be from 1 to {}", setting, max_axis_extent);
    }
    const Tiles tiles = tiles_from(values, problem);
    if (with_padding(tiles.h, problem.height()) < problem.height().window() ||
        tiles.w < problem.width().window()) {
        refuse("{}: h and w count input rows and columns, and must hold one window of {}x{}", setting,
               problem.height().window(), problem.width().window());
    }
    return tiles;
}

}  // namespace

ChipPlan plan_from_table(const Convolution &problem, const AscendMachine &chip,
                         const TableOverride &override) {
    const std::optional<Tiles> tuned = look_up(problem);
    Tiles t = !override.tiles.empty() ? explicit_tiles(override.tiles, problem)
              : tuned                 ? *tuned
                                      : fallback(problem);
    t.h = with_padding(t.h, problem.height());
    t.bypass = override.bypass.value_or(t.bypass);
    for (int64_t *side : {&t.co, &t.m, &t.k, &t.n}) {
        *side = round_up(*side, cube);
    }

    const Patch patch = {1, results_from(t.h, problem.height()), results_from(t.w, problem.width())};
    const int64_t channels = round_up(problem.weight[1], cube);
    ChipPlan plan;
    plan.k = channels * problem.height().kernel * problem.width().kernel;
    auto &levels = plan.plan.emplace<ConvolutionPlan>();
    levels.channel_run = cube;
    levels.task = {patch, t.co, 1};
    levels.panel = {round_up(patch.positions(), t.m), round_up(t.co, t.n), plan.k, t.bypass ? 0 : plan.k,
                    Order::m_first};
    levels.block = {t.m, t.n, t.k, Order::m_first};
    const int64_t l1_elements =
        std::min(t.h, problem.height().input) * std::min(t.w, problem.width().input) * channels +
        (t.bypass ? 0 : t.co * plan.k);
    plan.buffers = {
        {"L1", t.bypass ? "input panel, no weights" : "input panel, weight panel",
         l1_elements * operand_bytes, chip.l1_bytes},
        {"L0A", "input block", t.m * t.k * operand_bytes, chip.l0a_bytes},
        {"L0B", "weight block", t.n * t.k * operand_bytes, chip.l0b_bytes},
        {"L0C", "sums", t.m * t.n * sum_bytes, chip.l0c_bytes},
    };
    plan.fields = {
        {"in_table", tuned.has_value()},
        {"tile_h", t.h},
        {"tile_co", t.co},
        {"tile_m", t.m},
        {"tile_k", t.k},
        {"tile_n", t.n},
        {"tile_w", t.w},
        {"bypass", t.bypass ? 1 : 0},
        {"tile_out_h", patch.rows},
        {"tile_out_w", patch.columns},
        {"output", shape_text(output_shape(problem))},
    };
    return plan;
}

}  // namespace tilewright::ascend
