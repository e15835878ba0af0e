// Tells one build of a program from another, so that the cache never serves what a different build made.
#pragma once

#include <filesystem>
#include <string>

namespace tilewright {

// The path of the program or shared library that holds an address.
std::filesystem::path file_holding(const void *address);

// The path of the Halide library that this program has loaded.
std::filesystem::path halide_library();

// This text differs between any two builds of this program, or of Halide.
std::string build_identity();

// This text changes when the file is replaced. It is cheap, as it does not read the file.
std::string file_identity(const std::filesystem::path &file);

}  // namespace tilewright
