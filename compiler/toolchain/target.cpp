#include "compiler/toolchain/target.h"

#include "compiler/toolchain/host.h"
#include "problem/vocabulary.h"
#include "runtime/isa.h"

namespace tilewright {
namespace {

// Plain x86-64 has no fused multiply-add, so one of its 16 registers is kept for the products.
constexpr auto all_facts = std::to_array<IsaFacts>({
    {Isa::x86_64, "x86-64", "x86-64-linux", TW_BASELINE, 16, 15, 256 << 10},
    {Isa::avx2, "x86-64-avx2", "x86-64-linux-sse41-avx-avx2-f16c-fma", TW_AVX2, 32, 16, 512 << 10},
    {Isa::avx512, "x86-64-avx512", "x86-64-linux-sse41-avx-avx2-f16c-fma-avx512-avx512_skylake", TW_AVX512,
     64, 32, 1024 << 10},
    {Isa::zen4, "x86-64-zen4",
     "x86-64-linux-sse41-avx-avx2-f16c-fma-avx512-avx512_skylake-avx512_cannonlake-avx512_zen4", TW_ZEN4, 64,
     32, 1024 << 10},
    {Isa::aarch64, "aarch64", "arm-64-linux", TW_BASELINE, 16, 32, 512 << 10},
});

}  // namespace

const IsaFacts &facts_of(Isa isa) {
    return *std::ranges::find(all_facts, isa, &IsaFacts::isa);
}

Isa host_isa() {
#ifdef __aarch64__
    return Isa::aarch64;
#else
    static const Isa isa = std::ranges::find(all_facts, tw_cpu_level(), &IsaFacts::level)->isa;
    return isa;
#endif
}

CpuMachine Target::machine() const {
    constexpr int64_t cores = 8;
    const IsaFacts &facts = facts_of(isa);
    if (is_host) {
        return host_machine();
    }
    return {.name = std::string(facts.name),
            .cores = cores,
            .vector_bytes = facts.vector_bytes,
            .vector_registers = facts.vector_registers,
            .l1_bytes = 32 << 10,
            .l2_bytes = facts.l2_bytes,
            .bf16_dot = isa == Isa::zen4 ? 1 : 0,
            .l3_bytes_per_cycle = isa == Isa::avx512 ? far_l3_bytes_per_cycle : near_l3_bytes_per_cycle};
}

std::vector<Target> targets_named(std::string_view name) {
    const std::string word = lowercase(name);
    if (word == "host") {
        return {Target{}};
    }
    if (word == "portable") {
        return {{Isa::avx512, false}, {Isa::avx2, false}, {Isa::x86_64, false}};
    }
    std::vector<std::string_view> names = {"host", "portable"};
    for (const IsaFacts &facts : all_facts) {
        if (word == names.emplace_back(facts.name)) {
            return {{facts.isa, false}};
        }
    }
    refuse("unknown target '{}'; {}", excerpt(name), suggestion(word, names));
}

}  // namespace tilewright
