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
tilewright_dependency(Eigen3 3.4 libeigen3-dev eigen-mirror/eigen 3.4.0)
if(TILEWRIGHT_TESTS)
    tilewright_dependency(GTest 1.12 libgtest-dev google/googletest v1.17.0)
endif()

# Debian's xxHash has no CMake package, and only its shared library chooses instructions at run time.
if(TILEWRIGHT_PYTHON)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
        set(xxhash_part xxh_x86dispatch)
    else()
        set(xxhash_part xxhash)
    endif()
    find_path(xxHash_INCLUDE_DIR ${xxhash_part}.h)
    find_library(xxHash_LIBRARY libxxhash.so.0)
    if(xxHash_INCLUDE_DIR AND xxHash_LIBRARY)
        add_library(xxHash::xxhash SHARED IMPORTED)
        file(REAL_PATH "${xxHash_LIBRARY}" xxhash_file)
        set_target_properties(xxHash::xxhash PROPERTIES
            IMPORTED_LOCATION "${xxhash_file}"
            IMPORTED_SONAME libxxhash.so.0
            INTERFACE_INCLUDE_DIRECTORIES "${xxHash_INCLUDE_DIR}")
    else()
        message(NOTICE "Found no xxHash, so downloading it. If that fails, install it; Debian calls it libxxhash-dev.")
        FetchContent_Declare(xxHash URL https://github.com/Cyan4973/xxHash/archive/refs/tags/v0.8.3.tar.gz)
        FetchContent_MakeAvailable(xxHash)
        add_library(xxhash STATIC "${xxhash_SOURCE_DIR}/xxhash.c" "${xxhash_SOURCE_DIR}/${xxhash_part}.c")
        target_include_directories(xxhash SYSTEM PUBLIC "${xxhash_SOURCE_DIR}")
        set_target_properties(xxhash PROPERTIES POSITION_INDEPENDENT_CODE ON)
        add_library(xxHash::xxhash ALIAS xxhash)
    endif()
endif()
