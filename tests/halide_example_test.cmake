# Installs Tilewright, moves the prefix, and then builds and runs examples/halide_project against it.
set(work "${BINARY}/tests/example halide")
file(REMOVE_RECURSE "${work}")

function(run)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "${ARGN} failed:\n${output}")
    endif()
    set(output "${output}" PARENT_SCOPE)
endfunction()

run("${CMAKE_COMMAND}" --install "${BINARY}" --prefix "${work}/first prefix")
file(RENAME "${work}/first prefix" "${work}/prefix")
run("${CMAKE_COMMAND}" -S "${SOURCE}/examples/halide_project" -B "${work}/build" -G "${GENERATOR}"
    "-DCMAKE_MAKE_PROGRAM=${MAKE_PROGRAM}" "-DCMAKE_PREFIX_PATH=${work}/prefix" "-DHalide_DIR=${HALIDE_DIR}")
run("${CMAKE_COMMAND}" --build "${work}/build")
run("${work}/build/example")
if(NOT output STREQUAL "the gradient's first row starts 64 64 128 and ends 0\nan edge of 2.00 at x = 20\n")
    message(FATAL_ERROR "the example printed:\n${output}")
endif()
file(REMOVE_RECURSE "${work}")
