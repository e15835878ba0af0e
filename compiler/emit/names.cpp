#include "compiler/emit/names.h"

#include <dlfcn.h>

#include <algorithm>
#include <regex>

#include "problem/list.h"

namespace tilewright {
namespace {

// The keywords of C and C++, and what the header's own includes and the compilers define.
constexpr std::string_view reserved_words =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return "
    "co_yield compl concept const const_cast consteval constexpr constinit continue decltype default "
    "delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline "
    "int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected "
    "public register reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid typename typeof "
    "typeof_unqual union unsigned using virtual void volatile while xor xor_eq main std linux unix "
    "offsetof NULL stddef stdint features atexit";

bool is_in_c_library(const std::string &name) {
    // libm depends on libc, so this searches both.
    static void *const library = dlopen("libm.so.6", RTLD_LAZY);
    return library != nullptr && dlsym(library, name.c_str()) != nullptr;
}

bool is_standard_type_or_limit(const std::string &name) {
    static const std::regex pattern(
        "(u?int\\w*|size|ptrdiff|max_align|w?char\\d*|nullptr)_t|(U?INT\\w*|SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|"
        "WINT)_(MIN|MAX|WIDTH|C)");
    return std::regex_match(name, pattern);
}

}  // namespace

void check_kernel_name(std::string_view name) {
    constexpr size_t longest = 200;  // Leaves room in a file's name.
    check_identifier(name);
    const std::vector<std::string_view> words = split(reserved_words, " ");
    const std::string prefix = lowercase(name) + '_';
    if (name.size() > longest) {
        refuse("the name '{}' is longer than {} characters", excerpt(name), longest);
    }
    if (std::ranges::find(words, name) != words.end() || name.starts_with('_') ||
        is_standard_type_or_limit(std::string(name))) {
        refuse("the name '{}' is reserved in C or C++", name);
    }
    if (prefix.starts_with("tw_") || prefix.starts_with("halide_") || name.starts_with("TILEWRIGHT_")) {
        refuse("the name '{}' is reserved: tw_, halide_ and TILEWRIGHT_ start the runtime's names", name);
    }
    if (is_in_c_library(std::string(name))) {
        refuse("the name '{}' belongs to the C library", name);
    }
}

void SymbolTable::add(const Kernel &kernel) {
    check_kernel_name(kernel.name);
    const std::string suffixes = std::string(kernel.problem->packs_weights() ? ",_pack,_packed_size" : "") +
                                 (kernel.problem->is_dynamic() ? ",_shape,_output_shape" : "");
    for (const std::string_view suffix : split(suffixes, ",")) {
        const auto [entry, is_new] =
            kernel_of_symbol_.emplace(kernel.name + std::string(suffix), kernel.name);
        if (!is_new) {
            refuse("the kernels '{}' and '{}' would both define {}; rename one", entry->second, kernel.name,
                   entry->first);
        }
        if (suffix != "_shape") {
            functions_.push_back(entry->first);
        }
    }
}

}  // namespace tilewright
