#include "compiler/cache/elf.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <fstream>

#include <fmt/format.h>

#include "support/digest.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

template <typename Header>
Header header_at(std::string_view bytes, size_t offset) {
    Header header{};
    bytes.copy(reinterpret_cast<char *>(&header), sizeof header, offset);
    return header;
}

// The linker's build ID, a digest of the whole file, is among its notes.
std::string notes_of(const fs::path &path) {
    constexpr size_t head_bytes = 4096;
    std::string head(head_bytes, 0);
    std::ifstream(path, std::ios::binary).read(head.data(), head_bytes);
    const auto file = header_at<Elf64_Ehdr>(head, 0);
    std::string notes;
    for (size_t i = 0, at = file.e_phoff; i < file.e_phnum && at < head_bytes; ++i, at += file.e_phentsize) {
        if (const auto segment = header_at<Elf64_Phdr>(head, at);
            segment.p_type == PT_NOTE && segment.p_offset < head_bytes) {
            notes += head.substr(segment.p_offset, segment.p_filesz);
        }
    }
    return notes;
}

}  // namespace

int64_t loaded_bytes(std::string_view object) {
    const auto file = header_at<Elf64_Ehdr>(object, 0);
    uint64_t bytes = 0;
    for (size_t i = 0; i < file.e_shnum; ++i) {
        const auto section = header_at<Elf64_Shdr>(object, file.e_shoff + i * file.e_shentsize);
        bytes += (section.sh_flags & SHF_ALLOC) != 0 ? section.sh_size : 0;
    }
    return static_cast<int64_t>(bytes);
}

fs::path file_holding(const void *address) {
    Dl_info symbol{};
    link_map *object = nullptr;
    dladdr1(address, &symbol, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP);
    return object != nullptr && *object->l_name != 0 ? object->l_name : "/proc/self/exe";
}

std::string build_identity() {
    const fs::path program = file_holding(reinterpret_cast<const void *>(&build_identity));
    return fmt::format("{} {} {}", digest_of(notes_of(program)), file_identity(program),
                       file_identity(halide_library()));
}

std::string file_identity(const fs::path &file) {
    return fmt::format("{}@{}", fs::file_size(file), fs::last_write_time(file).time_since_epoch().count());
}

}  // namespace tilewright
