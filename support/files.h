// Files that appear whole or not at all.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "support/embedded.h"

namespace tilewright {

// A private folder, removed with all that it holds.
class TemporaryFolder {
public:
    TemporaryFolder();
    explicit TemporaryFolder(const std::filesystem::path &parent);
    TemporaryFolder(const TemporaryFolder &) = delete;
    TemporaryFolder &operator=(const TemporaryFolder &) = delete;
    ~TemporaryFolder();

    const std::filesystem::path &path() const { return path_; }

private:
    std::filesystem::path path_;
};

// Collects files beside their destination, then moves them all in. Until then the destination is untouched,
// and any folder that had to be made for it goes again.
class OutputFolder {
public:
    explicit OutputFolder(std::filesystem::path folder);  // Refuses one that cannot be written.
    OutputFolder(const OutputFolder &) = delete;
    OutputFolder &operator=(const OutputFolder &) = delete;
    ~OutputFolder();

    // Where to write the file that will be called `name`. With `keep_if_same`, an equal file keeps its date,
    // so that nothing which depends on it is rebuilt.
    std::filesystem::path add(const std::string &name, bool keep_if_same = false);

    // Returns the files' final paths.
    std::vector<std::filesystem::path> commit();

private:
    void discard() noexcept;

    std::filesystem::path folder_;
    std::vector<std::filesystem::path> created_;  // Innermost first.
    std::filesystem::path staging_;
    std::vector<std::pair<std::string, bool>> files_;
};

void write_file(const std::filesystem::path &path, std::string_view bytes);

void write_embedded(std::span<const EmbeddedFile> files, const std::filesystem::path &folder);

// Adds a line, whole and on the disk, even if others are adding theirs or one was cut short. An empty line
// only makes the file. Refuses one that cannot be written.
void append_line(const std::filesystem::path &path, std::string_view line);

// Refuses now what `replace_file` would refuse after the work. An empty path asks for no file.
void require_writable(const std::filesystem::path &path);

// Writes one file of the user's through an `OutputFolder`.
void replace_file(const std::filesystem::path &path, std::string_view bytes);

}  // namespace tilewright
