# A library of objects, so that it shares the precompiled header and no registration is dropped as unused.
add_library(tilewright_registered OBJECT generators.cpp)
target_link_libraries(tilewright_registered PUBLIC tilewright_schedules tilewright_tiling tilewright_toolchain)
tilewright_target_defaults(tilewright_registered)
tilewright_uses_halide(tilewright_registered)

add_executable(tilewright_generator_program)
add_executable(Tilewright::generators ALIAS tilewright_generator_program)
target_link_libraries(tilewright_generator_program PRIVATE tilewright_registered Halide::Generator)
set_target_properties(tilewright_generator_program PROPERTIES
    EXPORT_NAME generators OUTPUT_NAME tilewright-generators RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# The definitions for users' own pipelines. It is shared, so that it brings none of our dependencies to their build.
add_library(tilewright_definitions SHARED)
add_library(Tilewright::definitions ALIAS tilewright_definitions)
target_sources(tilewright_definitions PRIVATE
    $<TARGET_OBJECTS:tilewright_generators> $<TARGET_OBJECTS:tilewright_problem>)
target_link_libraries(tilewright_definitions PUBLIC Halide::Halide PRIVATE tilewright_support)
target_include_directories(tilewright_definitions INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tilewright>")
target_compile_features(tilewright_definitions INTERFACE cxx_std_20)
set_target_properties(tilewright_definitions PROPERTIES EXPORT_NAME definitions LINKER_LANGUAGE CXX)
