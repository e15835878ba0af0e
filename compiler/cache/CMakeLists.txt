tilewright_library(cache
    SOURCES bundle.cpp cache.cpp halide_library.cpp identity.cpp
    USES tilewright_support ${CMAKE_DL_LIBS})
target_link_libraries(tilewright_cache PRIVATE Halide::Halide)
set_source_files_properties(identity.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
