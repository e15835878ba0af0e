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

include("${CMAKE_CURRENT_LIST_DIR}/Download.cmake")
tilewright_dependency(fmt 9 libfmt-dev https://github.com/fmtlib/fmt/archive/refs/tags/11.2.0.tar.gz
    bc23066d87ab3168f27cef3e97d545fa63314f5c79df5ea444d41d56f962c6af)
tilewright_dependency(nlohmann_json 3.11 nlohmann-json3-dev
    https://github.com/nlohmann/json/archive/refs/tags/v3.12.0.tar.gz
    4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)
tilewright_dependency(CLI11 2.1 libcli11-dev https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.5.0.tar.gz
    17e02b4cddc2fa348e5dbdbb582c59a3486fa2b2433e70a0c3bacb871334fd55)
if(TILEWRIGHT_TESTS)
    tilewright_dependency(GTest 1.12 libgtest-dev https://github.com/google/googletest/archive/refs/tags/v1.17.0.tar.gz
        65fab701d9829d38cb77c14acdc431d2108bfdbf8979e40eb8ae567edf10b27c)
endif()

# Only Eigen's headers are used, since its own build would add hundreds of tests to ours.
tilewright_dependency(Eigen3 3.4 libeigen3-dev https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.bz2
    b4c198460eba6f28d34894e3a5710998818515104d6e74e5cc331ce31e46e626 SOURCE_SUBDIR Eigen)
if(NOT TARGET Eigen3::Eigen)
    FetchContent_GetProperties(Eigen3 SOURCE_DIR eigen_folder)
    add_library(Eigen3::Eigen INTERFACE IMPORTED)
    target_include_directories(Eigen3::Eigen INTERFACE "${eigen_folder}")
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
        FetchContent_Declare(xxHash URL https://github.com/Cyan4973/xxHash/archive/refs/tags/v0.8.3.tar.gz
            URL_HASH SHA256=aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80)
        FetchContent_MakeAvailable(xxHash)
        add_library(xxhash STATIC "${xxhash_SOURCE_DIR}/xxhash.c" "${xxhash_SOURCE_DIR}/${xxhash_part}.c")
        target_include_directories(xxhash SYSTEM PUBLIC "${xxhash_SOURCE_DIR}")
        set_target_properties(xxhash PROPERTIES POSITION_INDEPENDENT_CODE ON)
        add_library(xxHash::xxhash ALIAS xxhash)
    endif()
endif()
