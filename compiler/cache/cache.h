// Keeps what was slow to make, under the recipe that made it.
//
// An entry is one file, which appears by a rename and carries a digest, so any number of processes can read,
// write and evict at once without a lock. The cache only ever saves time: what cannot be read is a miss, and
// what cannot be written is dropped.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/cache/bundle.h"

namespace tilewright {

class Cache {
public:
    Cache() = default;  // This cache keeps nothing.

    // Makes the folder, for this user alone. Throws if it cannot, or if others could plant code there.
    Cache(std::filesystem::path folder, int64_t most_bytes);

    // These come from the environment; see docs/command-line.md. The path is empty if the user has no home.
    static std::filesystem::path default_folder();
    static int64_t default_most_bytes();

    // A recipe is text that describes all that the files depend on. Both of these add the identity of this
    // build.
    std::optional<Bundle> find(const std::string &recipe) const;
    void keep(const std::string &recipe, Bundle files) const;

    struct Entry {
        std::filesystem::path file;
        std::filesystem::file_time_type used;
        int64_t bytes = 0;
    };
    std::vector<Entry> entries() const;  // The most recently used comes first.

    // Both remove only files that are the cache's own.
    void trim() const { shrink_to(most_bytes_); }
    void clear() const { shrink_to(-1); }

    const std::filesystem::path &folder() const { return folder_; }
    int64_t most_bytes() const { return most_bytes_; }

private:
    void shrink_to(int64_t bytes) const;

    std::filesystem::path folder_;
    int64_t most_bytes_ = 0;
};

}  // namespace tilewright
