# cmake -DOUTPUT=file.cpp -DROOT=dir -DFILES=a;b -DHALIDE_RUNTIME=HalideRuntime.h -P Embed.cmake
# Writes the definition of embedded_files().
set(entries "")
function(embed name path)
    file(READ "${path}" text)
    set(entries "${entries}        {\"${name}\", R\"embedded(${text})embedded\"},\n" PARENT_SCOPE)
endfunction()

embed(HalideRuntime.h "${HALIDE_RUNTIME}")
foreach(name IN LISTS FILES)
    embed("${name}" "${ROOT}/${name}")
endforeach()

file(WRITE "${OUTPUT}" "#include \"compiler/embedded.h\"

std::span<const tilewright::EmbeddedFile> tilewright::embedded_files() {
    static const EmbeddedFile files[] = {
${entries}    };
    return files;
}
")
