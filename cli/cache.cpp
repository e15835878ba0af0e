#include "cli/verbs.h"

namespace tilewright {

ExitStatus run_cache(const Request &request, const CacheFlags &flags) {
    const Cache cache = request.cache();
    if (cache.folder().empty()) {
        refuse("there is no cache; set TILEWRIGHT_CACHE_DIR to a folder of your own");
    }
    if (flags.clears) {
        cache.clear();
    }
    const std::vector<Cache::Entry> entries = cache.entries();
    int64_t bytes = 0;
    for (const Cache::Entry &entry : entries) {
        bytes += entry.bytes;
    }
    fmt::print("{}: {}, {} of {}\n", printable(cache.folder().string()), counted(std::ssize(entries), "file"),
               bytes_text(bytes), bytes_text(cache.most_bytes()));
    return exit_success;
}

}  // namespace tilewright
