// The compiler's one door to Halide.
#pragma once

#include <filesystem>
#include <string>

#include "compiler/kernel.h"

namespace tilewright {

struct VectorUnit {
    int64_t bytes = 0;
    int64_t registers = 0;
};

VectorUnit host_vector_unit();
std::string host_target_name();
std::filesystem::path halide_library();

// Beside these, a lowered kernel's folder holds its objects.
inline constexpr const char *stmt_file = "compute.stmt";
inline constexpr const char *assembly_file = "compute.s";
inline constexpr const char *autoschedule_file = "schedule.txt";

// Halide numbers its names process-wide, so the output is repeatable only in a process that lowers nothing
// else.
void lower_kernel(const Kernel &kernel, const std::filesystem::path &folder, bool with_stmt,
                  bool with_assembly);

}  // namespace tilewright
