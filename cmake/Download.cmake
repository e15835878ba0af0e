include(FetchContent)

# Uses the installed package if there is one, and otherwise downloads the archive, which must have that hash. Any
# further arguments go to FetchContent_Declare.
function(tilewright_dependency name least_version debian_package url sha256)
    find_package(${name} ${least_version} CONFIG QUIET)
    if(NOT ${name}_FOUND)
        message(NOTICE "Found no ${name} ${least_version} or later, so downloading it. "
                       "If that fails, install it; Debian calls it ${debian_package}.")
    endif()
    FetchContent_Declare(${name}
        URL "${url}" URL_HASH SHA256=${sha256}
        SYSTEM EXCLUDE_FROM_ALL ${ARGN}
        FIND_PACKAGE_ARGS ${least_version} CONFIG)
    # What we download is never installed, so it must be linked into our programs and shared libraries.
    set(BUILD_SHARED_LIBS OFF)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON)
    FetchContent_MakeAvailable(${name})
endfunction()
