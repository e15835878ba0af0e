// What kernels are generated for: an instruction set and a system.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "schedules/tiling/plan/machine.h"

namespace tilewright {

enum class Architecture { x86_64, aarch64, wasm32 };
enum class Isa { x86_64, avx2, avx512, zen4, sapphire_rapids, aarch64, aarch64_dot, wasm32 };
enum class System { linux_os, web, windows, macos, android };  // Compilers may define `linux` as a macro.
enum class ObjectFormat { elf, coff, mach_o, wasm };

struct ArchitectureFacts {
    Architecture architecture;
    std::string_view name;  // As a triple starts.
    std::string_view halide_name;
    int64_t address_bits;
};

struct IsaFacts {
    Isa isa;
    Architecture architecture;
    std::string_view name;
    std::string_view halide_features;
    int level;  // It is one of the levels in runtime/isa.h.
    int64_t vector_bytes, vector_registers;
    int64_t l2_bytes;  // The L2 of a modest CPU that has these instructions.

    // This is for a set that we want only for its dot products. It is the set that those are added to.
    std::optional<Isa> without_dots = {};
};

struct SystemFacts {
    System system;
    std::string_view name, halide_name;
    std::vector<Architecture> architectures;
    std::string_view usual_target;
    ObjectFormat format;
    std::vector<std::string_view> os_files;      // Its part of the runtime.
    std::vector<std::string_view> triple_words;  // The triple of a compiler for it has one of these.
    std::string_view zig_name = {};              // It is empty where zig is not our default compiler.
    std::string_view static_library = {},
                     shared_library = {};      // The files' names, with {} for the library's.
    std::vector<std::string> link_flags = {};  // For a shared library, or a program.
    std::string_view aarch64_llvm_flags = {};
    std::string_view usual_emulator = {};
};

const ArchitectureFacts &facts_of(Architecture architecture);
const IsaFacts &facts_of(Isa isa);
const SystemFacts &facts_of(System system);
Isa host_isa();

// Tells the machine which dot products are worth using with these instructions.
CpuMachine with_dot_products_of(Isa isa, CpuMachine machine);

struct Target {
    Isa isa = host_isa();
    bool is_host = true;  // If this is true, kernels are planned and tuned for this very CPU.
    System system = System::linux_os;

    Architecture architecture() const { return facts_of(isa).architecture; }
    ObjectFormat format() const { return facts_of(system).format; }

    // Whether this process can load its code. The host may still lack some of the instructions.
    bool is_native() const {
        return system == System::linux_os && architecture() == facts_of(host_isa()).architecture;
    }

    std::string description() const;  // As in "aarch64" on Linux, or "aarch64 on macos".
    CpuMachine machine() const;
};

// Returns a target for each variant of a kernel, with the best first. An empty name means the system's usual
// target. Refuses an unknown name, and instructions that the system does not run on.
std::vector<Target> targets_named(std::string_view name, std::string_view system = "linux");

}  // namespace tilewright
