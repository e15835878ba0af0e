find_package(dnnl 3 CONFIG REQUIRED)

add_executable(tilewright_benchmark main.cpp peers.cpp)
target_link_libraries(tilewright_benchmark PRIVATE tilewright_measure CLI11::CLI11 DNNL::dnnl)
# conda-forge's oneDNN brings its own, newer, libstdc++ and libgomp, which are found beside it at run time.
target_compile_options(tilewright_benchmark PRIVATE -fopenmp)
target_link_options(tilewright_benchmark PRIVATE -fopenmp LINKER:--allow-shlib-undefined)
set_target_properties(tilewright_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(tilewright_benchmark tilewright)
tilewright_target_defaults(tilewright_benchmark)
