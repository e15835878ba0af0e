// Named arrays in the safetensors format: a length, a JSON header of that length, and the elements.
#pragma once

#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "network/array.h"

namespace tilewright::network {

class Weights {
public:
    Weights(std::initializer_list<std::pair<const std::string, Array>> arrays = {}) : arrays_(arrays) {}

    // Refuses a file that is cut short, or whose header is damaged. It reads no further than the last tensor.
    explicit Weights(std::istream &file);

    // Refuses a tensor that is missing, or that no kernel could take. A file may hold others of any kind.
    const Array &at(std::string_view name) const;

private:
    std::map<std::string, Array, std::less<>> arrays_;
    std::map<std::string, std::string, std::less<>> refusals_;  // Why each other tensor is not among them.
};

// A file of these arrays, which are called w0, w1 and so on. Each is aligned for its type. One that has a
// coding is stored as its codes, with its table after the last array. A library decodes it as it packs, into
// memory that follows a copy of the file.
struct WeightsFile {
    struct Decoding {
        int64_t start, codes_start, table_start;
        Coding coding;
    };

    std::string header;           // With its length in front.
    std::vector<int64_t> starts;  // Of each array, from the start of the file.
    std::vector<Decoding> decodings;
    int64_t bytes = 0, decoded_bytes = 0;  // The second includes the first.

    // `network` goes into the header, so that no two networks have the same one.
    WeightsFile(const std::vector<Array> &given, std::string_view network);

    std::string content(const std::vector<Array> &arrays) const;
};

}  // namespace tilewright::network
