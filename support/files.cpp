#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

fs::path make_private_folder(const fs::path &parent, std::error_code &error) {
    std::string name = (fs::absolute(parent) / ".tilewright-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) {
        error = {errno, std::generic_category()};
        return {};
    }
    return name;
}

}  // namespace

TemporaryFolder::TemporaryFolder() : TemporaryFolder(fs::temp_directory_path()) {}

TemporaryFolder::TemporaryFolder(const fs::path &parent) {
    std::error_code error;
    path_ = make_private_folder(parent, error);
    if (error) {
        throw std::system_error(error, "cannot make a temporary folder in " + printable(parent.string()));
    }
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

OutputFolder::OutputFolder(fs::path folder) : folder_(folder.empty() ? "." : std::move(folder)) {
    std::error_code error;
    for (fs::path missing = folder_;
         missing.has_relative_path() && !fs::exists(fs::symlink_status(missing, error));
         missing = missing.parent_path()) {
        created_.push_back(missing);
    }
    fs::create_directories(folder_, error);
    if (!error) {
        staging_ = make_private_folder(folder_, error);
    }
    if (error) {
        discard();
        refuse("cannot write to the folder {}: {}", printable(folder_.string()), error.message());
    }
}

OutputFolder::~OutputFolder() {
    discard();
}

void OutputFolder::discard() noexcept {
    std::error_code ignored;
    fs::remove_all(staging_, ignored);
    for (const fs::path &folder : created_) {
        fs::remove(folder, ignored);
    }
}

fs::path OutputFolder::add(const std::string &name, bool keep_if_same) {
    if (fs::is_directory(folder_ / name)) {
        refuse("cannot write {}: it is a folder", printable((folder_ / name).string()));
    }
    files_.emplace_back(name, keep_if_same);
    return staging_ / name;
}

std::vector<fs::path> OutputFolder::commit() {
    std::vector<fs::path> paths;
    for (const auto &[name, keep_if_same] : files_) {
        const fs::path &path = paths.emplace_back(folder_ / name);
        if (!keep_if_same || !fs::is_regular_file(path) || read_file(path) != read_file(staging_ / name)) {
            fs::rename(staging_ / name, path);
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
