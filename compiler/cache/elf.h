// What we need to know of object files, and of the program that we are part of.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tilewright {

// The bytes that one of our own objects adds to a running program.
int64_t loaded_bytes(std::string_view object);

// The program or shared library that holds an address.
std::filesystem::path file_holding(const void *address);

std::filesystem::path halide_library();

// Differs between any two builds of this program or of Halide.
std::string build_identity();

// Differs once the file has been replaced.
std::string file_identity(const std::filesystem::path &file);

}  // namespace tilewright
