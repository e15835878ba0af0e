# ThreadSanitizer cannot share a program with the other sanitizers, so this folder drops their flags and has its own
# copy of the runtime.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
set(sources call.c cpus.c os_linux.c os_posix.c pool.c scratch.c workspace.c)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/runtime/")
add_executable(tilewright_races EXCLUDE_FROM_ALL races.c ${sources})
tilewright_target_defaults(tilewright_races)
set_target_properties(tilewright_races PROPERTIES UNITY_BUILD OFF)
target_compile_definitions(tilewright_races PRIVATE _GNU_SOURCE)
target_compile_options(tilewright_races PRIVATE -g1 -fsanitize=thread)
target_link_options(tilewright_races PRIVATE -fsanitize=thread)
target_link_libraries(tilewright_races PRIVATE Halide::Runtime Threads::Threads)

if(TILEWRIGHT_SANITIZE)
    # Older ThreadSanitizers cannot start where the kernel randomises addresses widely.
    add_test(NAME Runtime.HasNoRaces COMMAND setarch -R $<TARGET_FILE:tilewright_races>)
    set_tests_properties(Runtime.HasNoRaces PROPERTIES TIMEOUT 120 ENVIRONMENT TILEWRIGHT_NUM_THREADS=4)
endif()
