#include "compiler/cache/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "compiler/cache/identity.h"
#include "problem/text.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

constexpr const char *extension = ".tilewright-cached";
constexpr const char *recipe_file = "recipe";

std::string whole_recipe(const std::string &recipe) {
    static const std::string build = build_identity();
    return build + '\n' + recipe;
}

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value != nullptr ? value : "";
}

}  // namespace

Cache::Cache(fs::path folder, int64_t most_bytes) : folder_(std::move(folder)), most_bytes_(most_bytes) {
    const mode_t mask = umask(S_IRWXG | S_IRWXO);
    std::error_code error;
    fs::create_directories(folder_, error);
    umask(mask);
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

std::optional<Bundle> Cache::find(const std::string &recipe) const {
    const fs::path file = folder_ / (digest_of(whole_recipe(recipe)) + extension);
    std::optional<Bundle> files;
    if (folder_.empty() || !is_accepted([&] { files = deserialised(read_file(file)); }) || !files ||
        (*files)[recipe_file] != whole_recipe(recipe)) {
        return std::nullopt;
    }
    std::error_code ignored;
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
    files->erase(recipe_file);
    return files;
}

void Cache::keep(const std::string &recipe, Bundle files) const {
    if (folder_.empty()) {
        return;
    }
    // A draft that a kill leaves behind has the extension too, so that it is evicted in its turn.
    const std::string name = digest_of(files[recipe_file] = whole_recipe(recipe));
    const fs::path draft = folder_ / fmt::format("{}-{}{}", name, getpid(), extension);
    try {
        write_file(draft, serialised(files));
        fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
        fs::rename(draft, folder_ / (name + extension));
    } catch (const std::system_error &) {
        std::error_code ignored;
        fs::remove(draft, ignored);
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
