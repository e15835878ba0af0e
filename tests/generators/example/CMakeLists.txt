# Only the linters build this: the sources of examples/halide_project, with the headers that they include.
set(example "${PROJECT_SOURCE_DIR}/examples/halide_project")
add_executable(edges_generator "${example}/edges_generator.cpp")
target_link_libraries(edges_generator PRIVATE Tilewright::definitions Halide::Generator)
add_halide_library(edges FROM edges_generator USE_RUNTIME registered_runtime)
add_halide_library(back FROM Tilewright::generators GENERATOR conv_grad_input USE_RUNTIME registered_runtime
                   PARAMS input=1x1x3x3 weight=1x1x3x3 schedule=naive)
tilewright_add_kernels(mix PROBLEM "conv input=1x1x3x3 weight=1x1x3x3" SCHEDULE naive)

add_library(halide_example_sources OBJECT "${example}/main.cpp" "${example}/mix_stage.cpp")
target_link_libraries(halide_example_sources PRIVATE back edges mix)
target_include_directories(halide_example_sources SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
tilewright_target_defaults(halide_example_sources)
add_dependencies(generated_headers back edges mix)
