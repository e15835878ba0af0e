// Runs Halide to turn a kernel into object files.
#pragma once

#include <filesystem>
#include <string>

#include "compiler/emit/kernel.h"

namespace tilewright {

std::string halide_target_name(const Target &target);

// A lowered kernel's folder holds these files, which show the passes of its first variant. For each pipeline
// it also holds SYMBOL.o, and SYMBOL.c, which works out the pipeline's sizes; and for the web, SYMBOL.ll.
inline constexpr const char *stmt_file = "compute.stmt";
inline constexpr const char *assembly_file = "compute.s";
inline constexpr const char *autoschedule_file = "schedule.txt";

// Halide numbers its names process-wide, so the output is repeatable only in a process that lowers nothing
// else.
void lower_kernel(const Kernel &kernel, const std::filesystem::path &folder, bool with_stmt,
                  bool with_assembly);

}  // namespace tilewright
