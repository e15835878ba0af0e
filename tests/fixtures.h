#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "problem/list.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

std::filesystem::path source_path(const std::string &relative);
std::filesystem::path built_path(const std::string &relative);

// The lines of a file under tests/data.
std::vector<nlohmann::json> read_vectors(const std::string &file);

Convolution convolution(const std::string &text);

// The message, or "accepted".
std::string refusal_of(const std::function<void()> &action);

testing::AssertionResult contains(const std::string &text, const std::string &part);

// Described, so that planner tests give the same answers on any host.
CpuMachine avx2_machine(int64_t cores = 2);
std::vector<CpuMachine> assorted_machines();

}  // namespace tilewright
