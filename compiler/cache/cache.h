// Keeps what was slow to make, under the recipe that made it.
//
// An entry is one file, which appears by a rename and carries a digest, so any number of processes can read,
// write and evict at once without a lock. The cache only ever saves time: what cannot be read is a miss, and
// what cannot be written is dropped. The tool and the Python module both use this class.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tilewright {

class Cache {
public:
    Cache() = default;  // This cache keeps nothing.

    // Makes the folder, for this user alone. Throws if it cannot, or if others could plant code there.
    Cache(std::filesystem::path folder, int64_t most_bytes);

    // These come from the environment; see docs/command-line.md. The path is empty if the user has no home.
    static std::filesystem::path default_folder();
    static int64_t default_most_bytes();

    // The same cache, for weights. They are large and quick to make again, so what it finds or keeps counts
    // as a month older than it is, and evicts no kernel that is in use.
    Cache for_weights() const;

    // The file starts with the content, so a library can be loaded straight from it.
    struct Found {
        std::filesystem::path file;
        std::string content;
    };

    // A recipe is text that describes all that the content depends on, including the program that made it.
    std::optional<Found> find(const std::string &recipe) const;
    void keep(const std::string &recipe, std::string_view content) const;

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
    std::filesystem::path file_for(const std::string &recipe) const;
    void note_use(const std::filesystem::path &file) const;
    void shrink_to(int64_t bytes) const;

    std::filesystem::path folder_;
    int64_t most_bytes_ = 0;
    std::chrono::days added_age_{};
};

}  // namespace tilewright
