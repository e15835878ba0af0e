// The network file: see docs/network-file.md.
#pragma once

#include <filesystem>
#include <string_view>

#include "network/graph.h"
#include "network/safetensors.h"

namespace tilewright::network {

inline constexpr int file_version = 2;  // Every earlier one is read too.
inline constexpr int most_nodes = 50000;
inline constexpr size_t longest_file = 64 << 20;

// Works out every shape, and refuses the file at its first bad line. `origin` names it in messages; without
// one, they name only the line's tensor.
Graph parse_network(std::string_view text, const Weights &weights, std::string_view origin);

// The weights of NAME.network lie beside it, in NAME.weights.safetensors, unless it has none.
std::filesystem::path weights_path(const std::filesystem::path &network);
Graph read_network(const std::filesystem::path &path, std::string_view origin);

}  // namespace tilewright::network
