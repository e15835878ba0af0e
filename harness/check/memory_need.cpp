#include "harness/check/memory_need.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "harness/check/reference_axes.h"
#include "harness/check/storage.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

// A control group is bound by its own limit and by those of all its ancestors.
double control_group_limit() {
    double least = std::numeric_limits<double>::infinity();
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const std::vector<std::string_view> fields = split(line, ":");
        if (fields.size() != 3 || !(fields[1].empty() || fields[1] == "memory")) {
            continue;
        }
        const bool is_version_1 = !fields[1].empty();
        std::filesystem::path folder = is_version_1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
        for (const std::string_view part : split(fields[2], "/")) {
            folder /= part;
            std::ifstream file(folder / (is_version_1 ? "memory.limit_in_bytes" : "memory.max"));
            if (double limit = 0; file >> limit) {
                least = std::min(least, limit);
            }
        }
    }
    return least;
}

double usable_bytes() {
    double least = control_group_limit();
    if (struct sysinfo machine = {}; sysinfo(&machine) == 0) {
        least = std::min(least, static_cast<double>(machine.totalram + machine.totalswap) * machine.mem_unit);
    }
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
        if (rlimit limit = {}; getrlimit(resource, &limit) == 0) {
            least = std::min(least, static_cast<double>(limit.rlim_cur));
        }
    }
    return least;
}

double f32_bytes_of(const Shape &shape) {
    return shape.empty() ? 0 : static_cast<double>(product_from(shape, 0)) * f32_bytes;
}

// Beside its copy of the operands, the reference keeps a list of links for each index of each axis, and the
// largest magnitude in each window.
double reference_table_bytes(const Problem &problem, const ReferenceShapes &shapes) {
    constexpr double bytes_per_index = 64;
    double bytes = 0;
    for (const int64_t extent : shapes.result) {
        bytes += bytes_per_index * static_cast<double>(extent);
    }
    if (problem.as<Convolution>() != nullptr && problem->packs_weights()) {
        bytes += f32_bytes_of(shapes.result) /
                 static_cast<double>(shapes.result[1] / problem.get<Convolution>().groups);
    }
    return bytes;
}

double needed_bytes(const Problem &problem, Copies copies) {
    const ReferenceShapes shapes = reference_shapes(problem);
    const Storages storages(problem);
    double operands = f32_bytes_of(shapes.source) + f32_bytes_of(shapes.weight);
    auto stored = static_cast<double>(storages.source.bytes() + storages.result.bytes() +
                                      (storages.weight ? storages.weight->bytes() : 0));
    for (const Storage &other : storages.others) {
        operands += f32_bytes_of(other.shape());
        stored += static_cast<double>(other.bytes());
    }
    const double packed = problem->packs_weights() ? f32_bytes_of(shapes.weight) : 0;
    return copies.stored * (stored + packed) + copies.operands * operands +
           copies.results * f32_bytes_of(shapes.result) +
           (copies.has_reference ? operands + reference_table_bytes(problem, shapes) : 0);
}

}  // namespace

void require_memory(std::span<const ListEntry> entries, Copies copies) {
    constexpr double gib = 1 << 30;
    const double usable = usable_bytes();
    for (const ListEntry &entry : entries) {
        if (const double needed = needed_bytes(entry.problem, copies); needed > usable) {
            refusing_at(entry.place, [&] {
                refuse(
                    "the problem's tensors and their copies need {:.0f} bytes ({:.1f} GiB) of memory, and "
                    "{:.1f} GiB can be had here",
                    needed, needed / gib, usable / gib);
            });
        }
    }
}

}  // namespace tilewright
