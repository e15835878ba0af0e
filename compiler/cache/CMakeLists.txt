tilewright_library(cache
    SOURCES bundle.cpp cache.cpp elf.cpp halide_library.cpp
    USES tilewright_support ${CMAKE_DL_LIBS})
target_link_libraries(tilewright_cache PRIVATE Halide::Halide)
target_link_options(tilewright_cache INTERFACE LINKER:--build-id)
set_source_files_properties(elf.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # <elf.h> has macros of Halide's names.
