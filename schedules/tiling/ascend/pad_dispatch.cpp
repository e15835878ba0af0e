// Which kernel CANN's PadV3Grad launches, and how its 3-D reflection kernel cuts a plane.
#include <algorithm>
#include <array>

#include "problem/layout.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "schedules/tiling/ascend/admission.h"
#include "schedules/tiling/ascend/chip_plan.h"
#include "schedules/tiling/ascend/method.h"

namespace tilewright::ascend {
namespace {

constexpr int64_t most_flagged_pad = 7;
constexpr int64_t most_flat_extent = 32;
constexpr int64_t unified_buffer_reserve_bytes = 16384;
constexpr int64_t tiling_record_bytes =
    256;  // This size is a guess, but any up to 768 gives a 910B the same capacity.
constexpr int64_t buffer_alignment_bytes = 256;

// The first rule that matches gives the kernel. A rule without a rank matches both 2-D and 3-D pads.
struct Rule {
    PadMode mode;
    std::optional<int> spatial_rank;
    bool needs_pad_flag;
    std::string_view on_910b, on_950;  // The plain 910 has none of these kernels.
};

constexpr std::string_view general_kernel = "PadV3Grad";
constexpr std::string_view reflection_kernel = "ReflectionPad3dGrad";

constexpr auto rules = std::to_array<Rule>({
    {PadMode::circular, {}, false, "CircularPadGrad", general_kernel},
    {PadMode::reflect, 2, true, "PadV4Grad", general_kernel},
    {PadMode::replicate, 2, true, "PadV3GradReplicate", general_kernel},
    {PadMode::replicate, 3, false, "PadV3GradReplication", general_kernel},
    {PadMode::reflect, 3, true, reflection_kernel, general_kernel},
});

// The operator takes only tensors of rank 4 or 5, so it sees a smaller problem with extra axes of extent 1.
struct Lifted {
    int spatial_rank = 2;
    int64_t rows = 1;  // `rows` and `columns` are the extents of the padded plane.
    int64_t columns = 1;
    Padding row_padding;

    explicit Lifted(const Pad &problem) {
        const Shape padded = output_shape(problem);
        const size_t rank = padded.size();
        spatial_rank = rank == 5 || (rank >= 3 && problem.padding[rank - 3] != Padding{}) ? 3 : 2;
        columns = padded.back();
        if (rank >= 2) {
            rows = padded[rank - 2];
            row_padding = problem.padding[rank - 2];
        }
    }
};

// Whether the pads suit the AI core, as CANN's public entry points decide it.
bool derived_pad_flag(const Pad &problem, const Lifted &lifted) {
    const auto all_pads = [&](auto holds) {
        return std::ranges::all_of(problem.padding,
                                   [&](const Padding &p) { return holds(p.begin) && holds(p.end); });
    };
    const bool narrow = all_pads([](int64_t pad) { return pad <= most_flagged_pad; });
    if (problem.mode == PadMode::circular) {
        return true;
    }
    if (lifted.spatial_rank == 3) {
        return narrow;
    }
    return all_pads([](int64_t pad) { return pad >= 0; }) && (narrow || lifted.row_padding == Padding{});
}

// The oldest AI core kernel takes small planes of f32 and f16, and does not wrap.
bool general_kernel_takes(const Pad &problem, const Lifted &lifted) {
    const bool fits = problem.dtype == DataType::f32   ? lifted.rows <= 800 && lifted.columns <= 1500
                      : problem.dtype == DataType::f16 ? lifted.rows <= 950 && lifted.columns <= 3000
                                                       : false;
    return fits && lifted.spatial_rank == 2 && problem.mode != PadMode::circular;
}

// Returns the kernel that the AI core has for this problem, if it has one.
std::optional<std::string_view> core_kernel(const Pad &problem, const Lifted &lifted, AscendFamily family,
                                            bool pad_flag) {
    for (const Rule &rule : rules) {
        if (family != AscendFamily::ascend910 && rule.mode == problem.mode &&
            rule.spatial_rank.value_or(lifted.spatial_rank) == lifted.spatial_rank &&
            (pad_flag || !rule.needs_pad_flag)) {
            return family == AscendFamily::ascend950 ? rule.on_950 : rule.on_910b;
        }
    }
    return pad_flag && general_kernel_takes(problem, lifted) ? std::optional(general_kernel) : std::nullopt;
}

// The elements of one of the equal buffers into which the reflection kernel divides the unified buffer.
int64_t buffer_elements(DataType type, const AscendMachine &chip) {
    const int64_t free_bytes =
        chip.unified_buffer_bytes - reserved_bytes - unified_buffer_reserve_bytes - tiling_record_bytes;
    return side_within(free_bytes, type == DataType::f32 ? 5 : 8, buffer_alignment_bytes) /
           element_bytes(type);
}

std::string_view reflection_path(const Lifted &lifted, DataType type, int64_t capacity) {
    const int64_t rows = round_up(lifted.rows, ascend_cube_side);
    const int64_t columns = round_up(lifted.columns, ascend_cube_side);
    const auto paths = std::to_array<std::pair<bool, std::string_view>>({
        {rows * columns <= capacity, "small"},
        {std::min(lifted.rows, lifted.columns) <= most_flat_extent, "flat"},
        {type == DataType::f32 && ascend_cube_side * std::max(rows, columns) <= capacity, "mid"},
        {true, "big"},
    });
    return std::ranges::find(paths, true, &std::pair<bool, std::string_view>::first)->second;
}

}  // namespace

ChipPlan plan_pad_grad(const Pad &problem, const AscendMachine &chip, std::optional<bool> pad_flag) {
    const Lifted lifted(problem);
    const bool flag = pad_flag.value_or(derived_pad_flag(problem, lifted));
    const std::optional<std::string_view> kernel = core_kernel(problem, lifted, chip.family, flag);
    const int64_t capacity = buffer_elements(problem.dtype, chip);
    const std::string_view path = reflection_path(lifted, problem.dtype, capacity);

    ChipPlan plan;
    plan.fields = {{"grad_output", shape_text(output_shape(problem))},
                   {"pad_flag", flag},
                   {"kernel", kernel.value_or(general_kernel)},
                   {"unit", kernel ? "aicore" : "aicpu"}};

    // The small path takes a whole plane at a time, and the other paths take part of one.
    Patch &pad_block = plan.plan.emplace<PadPlan>().block;
    pad_block.columns = problem.input.back();
    pad_block.rows = problem.input.size() >= 2 ? problem.input[problem.input.size() - 2] : 1;
    if (path != "small") {
        pad_block.columns = even_size(pad_block.columns, capacity);
        pad_block.rows = std::min<int64_t>(
            even_size(pad_block.rows, capacity / round_up(pad_block.columns, ascend_cube_side)),
            ceil_div(pad_block.rows, 2));
    }
    if (kernel == reflection_kernel) {
        const int64_t bytes = element_bytes(problem.dtype);
        plan.fields["path"] = path;
        plan.buffers = {
            {"UB", "a fold, in one of its buffers", pad_block.positions() * bytes, capacity * bytes}};
    }
    return plan;
}

}  // namespace tilewright::ascend
