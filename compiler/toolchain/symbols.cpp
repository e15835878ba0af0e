// In each format a symbol holds the offset of its name in a table of strings. So new names are appended to a
// copy of that table, which goes at the end of the file, and nothing else moves.
#include "compiler/toolchain/symbols.h"

#include <elf.h>

#include <cstring>
#include <stdexcept>

namespace tilewright {
namespace {

void require_readable(bool holds) {
    if (!holds) {
        throw std::runtime_error("the compiler wrote an object file that is not in the system's format");
    }
}

// All of our targets are little-endian, as the host is.
template <typename Record>
Record record_at(const std::string &object, size_t offset) {
    require_readable(offset <= object.size() && sizeof(Record) <= object.size() - offset);
    Record record;
    std::memcpy(&record, object.data() + offset, sizeof record);
    return record;
}

template <typename Record>
void store_record(std::string &object, size_t offset, const Record &record) {
    object.replace(offset, sizeof record, reinterpret_cast<const char *>(&record), sizeof record);
}

std::string string_at(const std::string &table, size_t offset) {
    require_readable(offset < table.size());
    return table.c_str() + offset;
}

uint32_t append_string(std::string &table, const std::string &name) {
    const auto offset = static_cast<uint32_t>(table.size());
    table.append(name).push_back('\0');
    return offset;
}

}  // namespace

std::string InnerSymbols::renamed(const std::string &symbol) {
    if (!symbol.starts_with("tw_") && !symbol.starts_with("halide_")) {
        return symbol;
    }
    prefixed_.insert(symbol);
    return prefix_ + symbol;
}

void InnerSymbols::edit_elf(std::string &object) {
    require_readable(object.starts_with(ELFMAG));
    const auto file = record_at<Elf64_Ehdr>(object, 0);
    const auto section_offset = [&](size_t index) { return file.e_shoff + index * sizeof(Elf64_Shdr); };
    for (size_t index = 0; index < file.e_shnum; ++index) {
        const auto symbols = record_at<Elf64_Shdr>(object, section_offset(index));
        if (symbols.sh_type != SHT_SYMTAB) {
            continue;
        }
        auto strings = record_at<Elf64_Shdr>(object, section_offset(symbols.sh_link));
        std::string table = object.substr(strings.sh_offset, strings.sh_size);
        // The local symbols come first.
        for (size_t number = symbols.sh_info; number < symbols.sh_size / sizeof(Elf64_Sym); ++number) {
            const size_t offset = symbols.sh_offset + number * sizeof(Elf64_Sym);
            auto symbol = record_at<Elf64_Sym>(object, offset);
            const std::string name = string_at(table, symbol.st_name);
            symbol.st_name = append_string(table, renamed(name));
            if (symbol.st_shndx != SHN_UNDEF && !exported_.contains(name)) {
                symbol.st_other |= STV_HIDDEN;
            }
            store_record(object, offset, symbol);
        }
        strings.sh_offset = object.size();
        strings.sh_size = table.size();
        store_record(object, section_offset(symbols.sh_link), strings);
        object += table;
    }
}

// A symbol takes 18 bytes, and may be followed by more such records. Its first 8 are a short name, or else
// four zeros and an offset. The strings follow the symbols and end the file, and start with their own size.
void InnerSymbols::edit_coff(std::string &object) {
    constexpr uint16_t amd64 = 0x8664;
    constexpr size_t record_bytes = 18;
    constexpr size_t class_offset = 16;
    constexpr uint8_t external = 2;
    require_readable(record_at<uint16_t>(object, 0) == amd64);
    const size_t first = record_at<uint32_t>(object, 8);
    const size_t end = first + record_at<uint32_t>(object, 12) * record_bytes;
    std::string table = object.substr(end, record_at<uint32_t>(object, end));
    for (size_t offset = first; offset < end;
         offset += (1 + record_at<uint8_t>(object, offset + class_offset + 1)) * record_bytes) {
        if (record_at<uint8_t>(object, offset + class_offset) != external) {
            continue;
        }
        const std::string name = record_at<uint32_t>(object, offset) == 0
                                     ? string_at(table, record_at<uint32_t>(object, offset + 4))
                                     : string_at(object.substr(offset, 8), 0);
        // runtime/os_windows.c explains these.
        const std::string own = name == "__chkstk" || name == "___chkstk_ms" ? "tw_probe_stack"
                                : name == "_fltused"                         ? "tw_uses_floats"
                                                                             : name;
        if (const std::string wanted = renamed(own); wanted != name) {
            store_record(object, offset, uint64_t{append_string(table, wanted)} << 32);
        }
    }
    store_record(table, 0, static_cast<uint32_t>(table.size()));
    object.resize(end);
    object += table;
}

void InnerSymbols::edit_mach_o(std::string &object) {
    struct Header {
        uint32_t magic, cpu, cpu_subtype, file_type, commands, command_bytes, flags, reserved;
    };
    struct SymbolsCommand {
        uint32_t kind, bytes, first, count, strings, string_bytes;
    };
    struct Symbol {
        uint32_t name;
        uint8_t type, section;
        uint16_t description;
        uint64_t value;
    };
    constexpr uint32_t symbols_kind = 2;
    constexpr uint8_t external = 0x01;
    constexpr uint8_t private_external = 0x10;
    constexpr uint8_t for_debuggers = 0xe0;
    require_readable(record_at<Header>(object, 0).magic == 0xfeedfacf);
    size_t place = sizeof(Header);
    for (uint32_t left = record_at<Header>(object, 0).commands;
         record_at<uint32_t>(object, place) != symbols_kind;
         place += record_at<uint32_t>(object, place + 4)) {
        if (--left == 0) {
            return;
        }
    }
    auto command = record_at<SymbolsCommand>(object, place);
    std::string table = object.substr(command.strings, command.string_bytes);
    for (size_t number = 0; number < command.count; ++number) {
        const size_t offset = command.first + number * sizeof(Symbol);
        auto symbol = record_at<Symbol>(object, offset);
        const std::string name = string_at(table, symbol.name);
        // The names of C start with an underscore here.
        if ((symbol.type & (external | for_debuggers)) == external && name.starts_with('_')) {
            symbol.name = append_string(table, '_' + renamed(name.substr(1)));
            if (symbol.section != 0 && !exported_.contains(name.substr(1))) {
                symbol.type |= private_external;
            }
            store_record(object, offset, symbol);
        }
    }
    // Apple's tools want no gap in the tables, so the new strings take the place of the old ones.
    require_readable(size_t{command.strings} + command.string_bytes == object.size());
    table.resize((table.size() + 7) / 8 * 8);
    command.string_bytes = static_cast<uint32_t>(table.size());
    store_record(object, place, command);
    object.resize(command.strings);
    object += table;
}

std::string InnerSymbols::applied_to(std::string object, ObjectFormat format) {
    switch (format) {
    case ObjectFormat::elf: edit_elf(object); break;
    case ObjectFormat::coff: edit_coff(object); break;
    case ObjectFormat::mach_o: edit_mach_o(object); break;
    case ObjectFormat::wasm: throw std::logic_error("a module shares its symbols with no other");
    }
    return object;
}

}  // namespace tilewright
