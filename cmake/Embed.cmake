# The script behind tilewright_embed(). It takes OUTPUT, SPACE, FUNCTION, and the lists NAMES and PATHS.
set(entries "")
foreach(name path IN ZIP_LISTS NAMES PATHS)
    file(READ "${path}" text)
    string(APPEND entries "        {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"support/embedded.h\"

namespace ${SPACE} {
std::span<const EmbeddedFile> ${FUNCTION}() {
    static const EmbeddedFile files[] = {
${entries}    };
    return files;
}
}
")
