# A dependency that is not installed comes from an archive, but only from one with the right hash.
include("${CMAKE_CURRENT_LIST_DIR}/project.cmake")
skip_without(make)

file(WRITE "${WORK}/absent-1.0/CMakeLists.txt" "add_library(absent INTERFACE)\n")
run("${CMAKE_COMMAND}" -E tar czf absent.tar.gz absent-1.0)
file(CONFIGURE OUTPUT "${WORK}/CMakeLists.txt" @ONLY CONTENT [[
cmake_minimum_required(VERSION 3.28)
project(User LANGUAGES NONE)
include("@SOURCE@/cmake/Download.cmake")
tilewright_dependency(Absent 1 libabsent-dev "@WORK@/absent.tar.gz" ${HASH})
get_target_property(type absent TYPE)
]])

file(SHA256 "${WORK}/absent.tar.gz" hash)
run("${CMAKE_COMMAND}" -B right -G "Unix Makefiles" -DHASH=${hash})
expect("a word of the package" output MATCHES "libabsent-dev")

string(SHA256 hash "another archive")
attempt("${CMAKE_COMMAND}" -B wrong -G "Unix Makefiles" -DHASH=${hash})
expect("the archive to be refused" NOT status EQUAL 0 AND output MATCHES "does not match expected")
file(REMOVE_RECURSE "${WORK}")
