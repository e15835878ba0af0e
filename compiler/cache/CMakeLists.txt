# The Python module links this too, so it needs no Halide.
tilewright_library(cache SOURCES cache.cpp USES tilewright_problem)
set_target_properties(tilewright_cache PROPERTIES POSITION_INDEPENDENT_CODE ON)

tilewright_library(bundle SOURCES bundle.cpp halide_library.cpp identity.cpp USES tilewright_cache ${CMAKE_DL_LIBS})
target_link_libraries(tilewright_bundle PRIVATE Halide::Halide)
set_source_files_properties(identity.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
