#include "support/input.h"

#include <array>
#include <cerrno>
#include <system_error>

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {

std::ifstream open_input(const std::filesystem::path &path) {
    std::error_code ignored;
    const bool is_folder = std::filesystem::is_directory(path, ignored);
    std::ifstream file(path, std::ios::binary);
    if (is_folder || !file) {
        refuse("cannot read {}: {}", printable(path.string()),
               std::generic_category().message(is_folder ? EISDIR : errno));
    }
    return file;
}

std::string read_bytes(std::istream &input, size_t count) {
    std::string bytes;
    for (std::array<char, 1 << 16> piece{}; input && bytes.size() < count;) {
        input.read(piece.data(), static_cast<std::streamsize>(std::min(piece.size(), count - bytes.size())));
        bytes.append(piece.data(), input.gcount());
    }
    return bytes;
}

std::optional<std::string> read_file_within(const std::filesystem::path &path, size_t most_bytes) {
    std::ifstream file = open_input(path);
    std::error_code has_no_size;
    if (const uintmax_t size = std::filesystem::file_size(path, has_no_size);
        !has_no_size && size > most_bytes) {
        return std::nullopt;
    }
    std::string bytes = read_bytes(file, most_bytes);
    return file.peek() == std::ifstream::traits_type::eof() ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace tilewright
