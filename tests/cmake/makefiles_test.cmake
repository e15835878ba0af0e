# A C++ project with Makefiles, whose flags would break the runtime if they were obeyed blindly.
include("${CMAKE_CURRENT_LIST_DIR}/project.cmake")
skip_without(make aarch64-linux-gnu-gcc)
write_project(CXX)

run("${CMAKE_COMMAND}" -B build -G "Unix Makefiles"
    "-DCMAKE_CXX_FLAGS=-std=c++17 -fno-rtti -Werror -flto --coverage -fvisibility=hidden -fstack-protector-all '-DWORDS=a b'")
expect("no warning" NOT output MATCHES "Warning")
run("${CMAKE_COMMAND}" --build build)
run(build/program)
run(nm -u build/libborder.a)
expect("the project's flags to reach the runtime" output MATCHES "__stack_chk_fail")
expect("no coverage of the runtime" NOT output MATCHES "gcov")

run("${CMAKE_COMMAND}" build)
run("${CMAKE_COMMAND}" --build build)
expect("a second build to do nothing" NOT output MATCHES "Generating|Building")

file(REMOVE "${WORK}/build/border.tilewright/border.h")
run("${CMAKE_COMMAND}" --build build)
expect("the header to be made again" EXISTS "${WORK}/build/border.tilewright/border.h")

file(APPEND "${WORK}/CMakeLists.txt" [[tilewright_add_kernels(foreign PROBLEM "pad input=2 padding=1" CPU aarch64)]])
run("${CMAKE_COMMAND}" build -DCMAKE_CXX_FLAGS=-fno-stack-protector)
run("${CMAKE_COMMAND}" --build build --target border)
run(nm -u build/libborder.a)
expect("the runtime to follow a change of flags" NOT output MATCHES "__stack_chk_fail")

run("${CMAKE_COMMAND}" --build build --target foreign)
run(readelf -h build/libforeign.a)
expect("a native project to build a library for another CPU" output MATCHES "AArch64")
file(REMOVE_RECURSE "${WORK}")
