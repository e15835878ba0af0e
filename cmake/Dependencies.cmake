# Halide's package matches one major version only, so ask for none and compare afterwards. Naming a component
# stops it from looking for libpng and libjpeg. The hint is where scripts/dev.py puts it. The suffix leads
# straight into Halide's wheel, whose file in share/ would look in whichever Python came first.
file(GLOB local_packages "${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages")
find_package(Halide CONFIG QUIET COMPONENTS Halide HINTS ${local_packages} PATH_SUFFIXES halide/lib64/cmake/Halide)
if(NOT Halide_FOUND OR Halide_VERSION VERSION_LESS 21)
    message(FATAL_ERROR "Tilewright needs Halide 21. Run `python3 ${PROJECT_SOURCE_DIR}/scripts/dev.py setup`, "
                        "or put your own Halide on CMAKE_PREFIX_PATH.")
endif()
find_package(Threads REQUIRED)

# The installed package if there is one, else a pinned download.
include(FetchContent)
function(tilewright_dependency name least_version debian_package repository tag)
    find_package(${name} ${least_version} CONFIG QUIET)
    if(NOT ${name}_FOUND)
        message(NOTICE "Found no ${name} ${least_version} or later, so downloading it. "
                       "If that fails, install it; Debian calls it ${debian_package}.")
    endif()
    FetchContent_Declare(${name}
        URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
        SYSTEM EXCLUDE_FROM_ALL
        FIND_PACKAGE_ARGS ${least_version} CONFIG)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON)
    FetchContent_MakeAvailable(${name})
endfunction()

tilewright_dependency(fmt 9 libfmt-dev fmtlib/fmt 11.2.0)
tilewright_dependency(nlohmann_json 3.11 nlohmann-json3-dev nlohmann/json v3.12.0)
tilewright_dependency(CLI11 2.1 libcli11-dev CLIUtils/CLI11 v2.5.0)
if(TILEWRIGHT_TESTS)
    tilewright_dependency(GTest 1.12 libgtest-dev google/googletest v1.17.0)
endif()
