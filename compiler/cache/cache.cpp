#include "compiler/cache/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "problem/text.h"
#include "support/digest.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".tilewright-cached";

// This follows the content in its file. `digest_of` would take longer than the rest of loading a network.
std::string trailer(std::string_view content, const std::string &recipe) {
    return fmt::format("\n{}\n{:016x}", recipe, std::hash<std::string_view>{}(content));
}

// Setting the umask instead would affect the other threads of a Python process.
std::error_code make_private_folders(const fs::path &folder) {
    fs::path made;
    for (const fs::path &part : folder) {
        made /= part;
        std::error_code ignored;
        if (!fs::is_directory(made, ignored) && mkdir(made.c_str(), S_IRWXU) != 0) {
            const std::error_code error(errno, std::generic_category());
            if (!fs::is_directory(made, ignored)) {  // Another process may just have made it.
                return error;
            }
        }
    }
    return {};
}

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value != nullptr ? value : "";
}

}  // namespace

Cache::Cache(fs::path folder, int64_t most_bytes) : folder_(std::move(folder)), most_bytes_(most_bytes) {
    const std::error_code error = make_private_folders(folder_);
    struct stat status{};
    if (error || stat(folder_.c_str(), &status) != 0) {
        refuse("cannot make the cache folder {}: {}", printable(folder_.string()), error.message());
    }
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
        refuse("the cache folder {} must be yours, and writable by nobody else", printable(folder_.string()));
    }
}

fs::path Cache::default_folder() {
    const fs::path chosen = variable("TILEWRIGHT_CACHE_DIR");
    const fs::path standard = variable("XDG_CACHE_HOME");
    const fs::path home = variable("HOME");
    return !chosen.empty()          ? chosen
           : standard.is_absolute() ? standard / "tilewright"
           : home.is_absolute()     ? home / ".cache" / "tilewright"
                                    : fs::path();
}

int64_t Cache::default_most_bytes() {
    constexpr int64_t default_mib = 256;
    const std::string setting = variable("TILEWRIGHT_CACHE_MIB");
    return refusing_at("TILEWRIGHT_CACHE_MIB=" + excerpt(setting), [&] {
        const std::vector<int64_t> mib = setting.empty() ? std::vector{default_mib} : parse_integers(setting);
        if (mib.size() != 1 || mib.front() < 0 || mib.front() > INT32_MAX) {
            refuse("must be a number of MiB");
        }
        return mib.front() << 20;
    });
}

Cache Cache::for_weights() const {
    Cache cache = *this;
    cache.added_age_ = std::chrono::days(30);
    return cache;
}

fs::path Cache::file_for(const std::string &recipe) const {
    return folder_ / digest_of(recipe).append(extension);
}

void Cache::note_use(const fs::path &file) const {
    std::error_code ignored;
    fs::last_write_time(file, fs::file_time_type::clock::now() - added_age_, ignored);
}

std::optional<Cache::Found> Cache::find(const std::string &recipe) const {
    Found found = {file_for(recipe), ""};
    std::string ending = trailer("", recipe);
    std::error_code missing;
    const uintmax_t bytes = fs::file_size(found.file, missing);
    if (folder_.empty() || missing || bytes < ending.size()) {
        return std::nullopt;
    }
    found.content.resize(bytes - ending.size());
    std::ifstream file(found.file, std::ios::binary);
    file.read(found.content.data(), std::ssize(found.content)).read(ending.data(), std::ssize(ending));
    if (!file || ending != trailer(found.content, recipe)) {
        return std::nullopt;
    }
    note_use(found.file);
    return found;
}

void Cache::keep(const std::string &recipe, std::string_view content) const {
    // A draft that a kill leaves behind has the extension too, so that it is evicted in its turn.
    std::string draft = folder_ / std::string("XXXXXX").append(extension);
    const int made = folder_.empty() ? -1 : mkostemps(draft.data(), extension.size(), O_CLOEXEC);
    if (made < 0) {
        return;
    }
    close(made);
    // Opening it for reading too means that it is not made again, with other permissions, if it was evicted.
    std::fstream file(draft, std::ios::in | std::ios::out | std::ios::binary);
    file << content << trailer(content, recipe);
    file.close();
    note_use(draft);
    if (!file || std::rename(draft.c_str(), file_for(recipe).c_str()) != 0) {
        unlink(draft.c_str());
    }
}

std::vector<Cache::Entry> Cache::entries() const {
    std::vector<Entry> found;
    std::error_code vanished;
    for (const fs::directory_entry &file : fs::directory_iterator(folder_, vanished)) {
        const Entry entry = {file, file.last_write_time(vanished),
                             static_cast<int64_t>(file.file_size(vanished))};
        if (!vanished && entry.file.extension() == extension) {
            found.push_back(entry);
        }
    }
    std::ranges::sort(found, std::ranges::greater{}, &Entry::used);
    return found;
}

void Cache::shrink_to(int64_t bytes) const {
    for (const Entry &entry : entries()) {
        bytes -= entry.bytes;
        if (bytes < 0) {
            std::error_code vanished;
            fs::remove(entry.file, vanished);
        }
    }
}

}  // namespace tilewright
