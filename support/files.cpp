#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = ".tilewright-";

int open_folder(const fs::path &path) {
    return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

// The lock lasts until the folder is closed, however the process ends.
bool try_lock(int folder) {
    return flock(folder, LOCK_EX | LOCK_NB) == 0;
}

// Returns the ending that marks a folder's name as ours, or nothing for another user's. Nobody would name a
// folder after its own inode by chance, and the host is there because other hosts may not see a lock.
// python/tilewright/_tool.py marks its folders in the same way.
std::string mark_of(int folder) {
    struct stat status{};
    utsname system{};
    return fstat(folder, &status) == 0 && status.st_uid == geteuid() && uname(&system) == 0
               ? fmt::format("-{}-{}", status.st_ino, std::string_view(system.nodename))
               : "";
}

// A folder is marked only once it is locked, so a marked one that we can lock has lost its owner.
void remove_abandoned_folders(const fs::path &parent) {
    std::error_code error;
    for (fs::directory_iterator entry(parent, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (name.starts_with(folder_prefix)) {
            const int folder = open_folder(entry->path());
            const std::string mark = mark_of(folder);
            if (!mark.empty() && name.ends_with(mark) && try_lock(folder)) {
                std::error_code ignored;
                fs::remove_all(entry->path(), ignored);
            }
            close(folder);
        }
    }
}

}  // namespace

TemporaryFolder::TemporaryFolder() : TemporaryFolder(fs::temp_directory_path()) {}

TemporaryFolder::TemporaryFolder(const fs::path &parent) {
    remove_abandoned_folders(parent);
    std::string name = fs::absolute(parent) / fmt::format("{}XXXXXX", folder_prefix);
    if (mkdtemp(name.data()) == nullptr) {
        const int error = errno;
        throw std::system_error(error, std::generic_category(),
                                "cannot make a temporary folder in " + printable(parent.string()));
    }
    // Where the file system has no locks, the folder stays unmarked, and only we will remove it.
    lock_ = open_folder(name);
    const std::string marked = try_lock(lock_) ? name + mark_of(lock_) : name;
    path_ = std::rename(name.c_str(), marked.c_str()) == 0 ? marked : name;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
    close(lock_);
}

OutputFolder::OutputFolder(fs::path folder) : folder_(folder.empty() ? "." : std::move(folder)) {
    std::error_code error;
    for (fs::path missing = folder_;
         missing.has_relative_path() && !fs::exists(fs::symlink_status(missing, error));
         missing = missing.parent_path()) {
        created_.push_back(missing);
    }
    try {
        fs::create_directories(folder_);
        staging_ = std::make_unique<TemporaryFolder>(folder_);
    } catch (const std::system_error &failure) {
        discard();
        refuse("cannot write to the folder {}: {}", printable(folder_.string()), failure.code().message());
    }
}

OutputFolder::~OutputFolder() {
    discard();
}

void OutputFolder::discard() noexcept {
    std::error_code ignored;
    staging_.reset();
    for (const fs::path &folder : created_) {
        fs::remove(folder, ignored);
    }
}

fs::path OutputFolder::add(const std::string &name, bool keep_if_same) {
    if (fs::is_directory(folder_ / name)) {
        refuse("cannot write {}: it is a folder", printable((folder_ / name).string()));
    }
    files_.emplace_back(name, keep_if_same);
    fs::create_directories((staging_->path() / name).parent_path());
    return staging_->path() / name;
}

std::vector<fs::path> OutputFolder::commit() {
    // A file may lie in a folder of its own, and those are made before anything moves.
    for (const auto &[name, keep_if_same] : files_) {
        if (fs::path(name).has_parent_path()) {
            fs::create_directories((folder_ / name).parent_path());
        }
    }
    std::vector<fs::path> paths;
    for (const auto &[name, keep_if_same] : files_) {
        const fs::path &path = paths.emplace_back(folder_ / name);
        if (!keep_if_same || !fs::is_regular_file(path) ||
            read_file(path) != read_file(staging_->path() / name)) {
            fs::rename(staging_->path() / name, path);
        }
    }
    created_.clear();
    return paths;
}

void require_writable(const fs::path &path) {
    std::error_code ignored;
    if (!path.empty() && !fs::is_other(fs::status(path, ignored))) {
        OutputFolder(path.parent_path()).add(path.filename());
    }
}

void replace_file(const fs::path &path, std::string_view bytes) {
    std::error_code ignored;
    if (fs::is_other(fs::status(path, ignored))) {
        write_file(path, bytes);  // A device or a pipe is written to, not replaced.
        return;
    }
    OutputFolder folder(path.parent_path());
    write_file(folder.add(path.filename()), bytes);
    folder.commit();
}

void write_embedded(std::span<const EmbeddedFile> files, const fs::path &folder) {
    for (const auto &[path, text] : files) {
        fs::create_directories((folder / path).parent_path());
        write_file(folder / path, text);
    }
}

void append_line(const fs::path &path, std::string_view line) {
    const int file = open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    bool is_written = file >= 0 && flock(file, LOCK_EX) == 0;
    if (is_written && !line.empty()) {
        char last = '\n';
        const bool is_torn = pread(file, &last, 1, lseek(file, 0, SEEK_END) - 1) == 1 && last != '\n';
        const std::string text = fmt::format("{}{}\n", is_torn ? "\n" : "", line);
        errno = ENOSPC;
        is_written = write(file, text.data(), text.size()) == std::ssize(text) &&
                     (fsync(file) == 0 || errno == EINVAL);
    }
    const std::error_code error(errno, std::generic_category());
    close(file);
    if (!is_written) {
        refuse("cannot write {}: {}", printable(path.string()), error.message());
    }
}

void write_file(const fs::path &path, std::string_view bytes) {
    std::ofstream file(path, std::ios::binary);
    file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    file.close();
    if (!file) {
        throw std::system_error(errno, std::generic_category(), "cannot write " + printable(path.string()));
    }
}

}  // namespace tilewright
