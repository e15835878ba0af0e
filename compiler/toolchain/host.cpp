#include "compiler/toolchain/host.h"

#include <fstream>
#include <map>

#include <fmt/format.h>

#include "compiler/toolchain/target.h"
#include "runtime/cpus.h"
#include "support/words.h"

namespace tilewright {
namespace {

constexpr int64_t kib = 1024;

// `sysconf` would be one call, but on AMD's servers it gives the L3 of the whole package, of which a core can
// reach only a part.
int64_t data_cache_bytes(int wanted_level, int64_t if_unknown) {
    for (int index = 0;; ++index) {
        const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
        int level = 0;
        std::string type;
        int64_t size_kib = 0;
        if (!(std::ifstream(folder + "level") >> level && std::ifstream(folder + "type") >> type &&
              std::ifstream(folder + "size") >> size_kib)) {
            return if_unknown;
        }
        if (level == wanted_level && type != "Instruction" && size_kib > 0) {
            return size_kib * kib;
        }
    }
}

using CpuInfo = std::map<std::string, std::string>;

CpuInfo first_cpu() {
    CpuInfo fields;
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line) && !line.empty();) {
        const std::vector<std::string_view> parts = split(line, ":");
        fields[std::string(trimmed(parts.front()))] = printable(trimmed(parts.back()));
    }
    return fields;
}

// Virtual machines give several generations one name, so the family and model numbers are added. Users'
// tuning records are keyed by this text, so it must never change.
std::string model_name(CpuInfo fields) {
    return fields.contains("CPU part")
               ? fmt::format("Arm (implementer {}, part {})", fields["CPU implementer"], fields["CPU part"])
               : fmt::format("{} (family {}, model {})", fields["model name"], fields["cpu family"],
                             fields["model"]);
}

}  // namespace

CpuMachine host_machine() {
    const IsaFacts &facts = facts_of(host_isa());
    CpuInfo cpu = first_cpu();
    const bool is_intel_server = cpu["vendor_id"] == "GenuineIntel" && facts.vector_bytes == 64;
    const bool is_ice_lake = is_intel_server && (cpu["model"] == "106" || cpu["model"] == "108");
    return with_dot_products_of(
        facts.isa, {.name = model_name(cpu),
                    .cores = tw_usable_cpus(),
                    .vector_bytes = facts.vector_bytes,
                    .vector_registers = facts.vector_registers,
                    .l1_bytes = data_cache_bytes(1, 32 * kib),
                    .l2_bytes = data_cache_bytes(2, 512 * kib),
                    .l3_bytes_per_cycle = is_intel_server ? far_l3_bytes_per_cycle : near_l3_bytes_per_cycle,
                    .loads_per_cycle = is_ice_lake ? 1 : 2,
                    .l3_bytes = data_cache_bytes(3, usual_l3_bytes)});
}

}  // namespace tilewright
