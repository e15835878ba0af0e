// Named arrays in the safetensors format: a length, a JSON header of that length, and the elements.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "network/array.h"

namespace tilewright::network {

using Weights = std::map<std::string, Array, std::less<>>;

// Refuses a file that is cut short or inconsistent.
Weights parse_safetensors(std::string file);

// A file of these arrays, which are called w0, w1 and so on. Each is aligned for its type.
struct WeightsFile {
    std::string header;           // With its length in front.
    std::vector<int64_t> starts;  // Of each array, from the start of the file.
    int64_t bytes = 0;

    // `network` goes into the header, so that no two networks have the same one.
    WeightsFile(const std::vector<Array> &arrays, std::string_view network);

    std::string content(const std::vector<Array> &arrays) const;
};

}  // namespace tilewright::network
