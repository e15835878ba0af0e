// Files that appear whole or not at all.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "support/embedded.h"

namespace tilewright {

// A private folder, removed with all that it holds. If its process is killed, the next one to be made in the
// same parent removes it.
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
    int lock_ = -1;
};

// Collects files beside their destination, then moves them all in. Until then the destination is untouched,
// and any folder that had to be made for it goes again.
class OutputFolder {
public:
    explicit OutputFolder(std::filesystem::path folder);  // Refuses a folder that cannot be written.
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
    std::vector<std::filesystem::path> created_;  // The folders that we made, innermost first.
    std::unique_ptr<TemporaryFolder> staging_;
    std::vector<std::pair<std::string, bool>> files_;
};

void write_file(const std::filesystem::path &path, std::string_view bytes);

void write_embedded(std::span<const EmbeddedFile> files, const std::filesystem::path &folder);

// Appends a line and flushes it to the disk. The line stays whole even if other processes are appending too,
// or if an earlier line was cut short. An empty line only creates the file. Refuses a file that cannot be
// written.
void append_line(const std::filesystem::path &path, std::string_view line);

// Refuses a path that `replace_file` would refuse, so that a command can fail before it does its work. An
// empty path means that no file is wanted.
void require_writable(const std::filesystem::path &path);

// Writes one of the user's files, so that it is either replaced whole or left as it was.
void replace_file(const std::filesystem::path &path, std::string_view bytes);

}  // namespace tilewright
