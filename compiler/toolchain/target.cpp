#include "compiler/toolchain/target.h"

#include "compiler/toolchain/host.h"
#include "problem/vocabulary.h"
#include "runtime/isa.h"

namespace tilewright {
namespace {

constexpr auto all_architectures = std::to_array<ArchitectureFacts>({
    {Architecture::x86_64, "x86_64", "x86-64", 64},
    {Architecture::aarch64, "aarch64", "arm-64", 64},
    {Architecture::wasm32, "wasm32", "wasm-32", 32},
});

// Plain x86-64 has no fused multiply-add, so one of its 16 registers is kept for the products. WebAssembly
// has no registers of its own: an engine on x86-64 keeps some of the 16, and spills a tile that needs more
// than 12.
constexpr auto all_facts = std::to_array<IsaFacts>({
    {Isa::x86_64, Architecture::x86_64, "x86-64", "", TW_BASELINE, 16, 15, 256 << 10},
    {Isa::avx2, Architecture::x86_64, "x86-64-avx2", "-sse41-avx-avx2-f16c-fma", TW_AVX2, 32, 16, 512 << 10},
    {Isa::avx512, Architecture::x86_64, "x86-64-avx512", "-sse41-avx-avx2-f16c-fma-avx512-avx512_skylake",
     TW_AVX512, 64, 32, 1024 << 10},
    {Isa::zen4, Architecture::x86_64, "x86-64-zen4",
     "-sse41-avx-avx2-f16c-fma-avx512-avx512_skylake-avx512_cannonlake-avx512_zen4", TW_ZEN4, 64, 32,
     1024 << 10, Isa::avx512},
    {Isa::sapphire_rapids, Architecture::x86_64, "x86-64-sapphirerapids",
     "-sse41-avx-avx2-f16c-fma-avx512-avx512_skylake-avx512_cannonlake-avx512_sapphirerapids",
     TW_SAPPHIRE_RAPIDS, 64, 32, 2048 << 10, Isa::avx512},
    {Isa::aarch64, Architecture::aarch64, "aarch64", "", TW_BASELINE, 16, 32, 512 << 10},
    {Isa::aarch64_dot, Architecture::aarch64, "aarch64-dotprod", "-arm_dot_prod", TW_ARM_DOT, 16, 32,
     512 << 10, Isa::aarch64},
    {Isa::wasm32, Architecture::wasm32, "wasm32", "-wasm_simd128-wasm_threads", TW_BASELINE, 16, 12,
     512 << 10},
});

const std::vector<SystemFacts> &all_systems() {
    using enum Architecture;
    static const std::vector<SystemFacts> all = {
        {.system = System::linux_os,
         .name = "linux",
         .halide_name = "linux",
         .architectures = {x86_64, aarch64},
         .usual_target = "host",
         .format = ObjectFormat::elf,
         .os_files = {"runtime/os_linux.c", "runtime/os_posix.c"},
         .triple_words = {"linux"},
         .static_library = "lib{}.a",
         .shared_library = "lib{}.so",
         .link_flags = {"-lpthread", "-lm"},
         .usual_emulator = "qemu-aarch64 -L /usr/aarch64-linux-gnu"},
        {.system = System::web,
         .name = "web",
         .halide_name = "wasmrt",
         .architectures = {wasm32},
         .usual_target = "wasm32",
         .format = ObjectFormat::wasm,
         .os_files = {"runtime/os_web.c"},
         .triple_words = {"wasi"},
         .zig_name = "wasi",
         .usual_emulator = "node"},
        {.system = System::windows,
         .name = "windows",
         .halide_name = "windows",
         .architectures = {x86_64},
         .usual_target = "portable",
         .format = ObjectFormat::coff,
         .os_files = {"runtime/os_windows.c"},
         .triple_words = {"windows", "mingw"},
         .zig_name = "windows-gnu",
         .static_library = "{}.lib",
         .shared_library = "{}.dll",
         .usual_emulator = "wine"},
        {.system = System::macos,
         .name = "macos",
         .halide_name = "osx",
         .architectures = {x86_64, aarch64},
         .usual_target = "aarch64-dotprod",
         .format = ObjectFormat::mach_o,
         .os_files = {"runtime/os_macos.c", "runtime/os_posix.c"},
         .triple_words = {"macos", "darwin"},
         .zig_name = "macos.11.0",
         .static_library = "lib{}.a",
         .shared_library = "lib{}.dylib",
         .usual_emulator = "darling shell"},
        // Its pages may have 16 KiB. It reserves x18 for a shadow stack, which Halide does not know.
        {.system = System::android,
         .name = "android",
         .halide_name = "android",
         .architectures = {x86_64, aarch64},
         .usual_target = "aarch64",
         .format = ObjectFormat::elf,
         .os_files = {"runtime/os_linux.c", "runtime/os_posix.c"},
         .triple_words = {"linux"},
         .static_library = "lib{}.a",
         .shared_library = "lib{}.so",
         .link_flags = {"-Wl,-z,max-page-size=16384", "-lm"},
         .aarch64_llvm_flags = "-reserve-regs-for-regalloc=X18",
         .usual_emulator = "qemu-aarch64 -L SYSROOT"},
    };
    return all;
}

const SystemFacts &system_named(std::string_view name) {
    std::vector<std::string_view> names;
    for (const SystemFacts &facts : all_systems()) {
        if (lowercase(name) == names.emplace_back(facts.name)) {
            return facts;
        }
    }
    refuse("unknown system '{}'; {}", excerpt(name), suggestion(lowercase(name), names));
}

std::vector<Target> variants_named(std::string_view name, System system) {
    const std::string word = lowercase(name) == "arm64" ? "aarch64" : lowercase(name);
    if (word == "host") {
        return {{host_isa(), true, system}};
    }
    if (word == "portable") {
        return {{Isa::avx512, false, system}, {Isa::avx2, false, system}, {Isa::x86_64, false, system}};
    }
    std::vector<std::string_view> names = {"host", "portable"};
    for (const IsaFacts &facts : all_facts) {
        if (word == names.emplace_back(facts.name)) {
            return {{facts.isa, false, system}};
        }
    }
    refuse("unknown target '{}'; {}", excerpt(name), suggestion(word, names));
}

}  // namespace

const ArchitectureFacts &facts_of(Architecture architecture) {
    return *std::ranges::find(all_architectures, architecture, &ArchitectureFacts::architecture);
}

const IsaFacts &facts_of(Isa isa) {
    return *std::ranges::find(all_facts, isa, &IsaFacts::isa);
}

const SystemFacts &facts_of(System system) {
    return *std::ranges::find(all_systems(), system, &SystemFacts::system);
}

Isa host_isa() {
#ifdef __aarch64__
    return tw_cpu_level() == TW_ARM_DOT ? Isa::aarch64_dot : Isa::aarch64;
#else
    static const Isa isa = std::ranges::find(all_facts, tw_cpu_level(), &IsaFacts::level)->isa;
    return isa;
#endif
}

// Intel's bf16 dot products are slower than its f32 multiply-adds.
CpuMachine with_dot_products_of(Isa isa, CpuMachine machine) {
    machine.bf16_dot = isa == Isa::zen4 ? 1 : 0;
    machine.u8_dot = isa == Isa::zen4 || isa == Isa::sapphire_rapids ? 1 : 0;
    machine.i8_dot = isa == Isa::aarch64_dot ? 1 : 0;
    return machine;
}

CpuMachine Target::machine() const {
    constexpr int64_t cores = 8;
    const IsaFacts &facts = facts_of(isa);
    if (is_host) {
        return host_machine();
    }
    const bool is_intel_server = isa == Isa::avx512 || isa == Isa::sapphire_rapids;
    return with_dot_products_of(
        isa, {.name = std::string(facts.name),
              .cores = cores,
              .vector_bytes = facts.vector_bytes,
              .vector_registers = facts.vector_registers,
              .l1_bytes = 32 << 10,
              .l2_bytes = facts.l2_bytes,
              .l3_bytes_per_cycle = is_intel_server ? far_l3_bytes_per_cycle : near_l3_bytes_per_cycle});
}

std::string Target::description() const {
    return system == System::linux_os ? std::string(facts_of(isa).name)
                                      : fmt::format("{} on {}", facts_of(isa).name, facts_of(system).name);
}

std::vector<Target> targets_named(std::string_view name, std::string_view system) {
    const SystemFacts &facts = system_named(system);
    std::vector<Target> variants = variants_named(name.empty() ? facts.usual_target : name, facts.system);
    if (const Architecture architecture = variants.front().architecture();
        std::ranges::count(facts.architectures, architecture) == 0) {
        refuse(
            "--target {}: --system {} does not run on {}; {}", name, facts.name, facts_of(architecture).name,
            architecture == Architecture::wasm32 ? "give --system web"
                                                 : fmt::format("its usual target is {}", facts.usual_target));
    }
    return variants;
}

}  // namespace tilewright
