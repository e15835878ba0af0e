# These files ship as text inside the tool, which compiles them into each library. The tool itself needs only
# the first few; the rest of Linux's is built here so that it meets our warnings and linters.
tilewright_library(runtime SOURCES bands.c cpus.c isa.c lines.c os_linux.c os_posix.c rows.c streams.c)
add_library(tilewright_runtime_shipped OBJECT call.c errors.c pool.c scratch.c stamp.c weights.c workspace.c)
target_link_libraries(tilewright_runtime_shipped PUBLIC Halide::Runtime)
tilewright_target_defaults(tilewright_runtime_shipped)
set_property(TARGET tilewright_runtime tilewright_runtime_shipped APPEND PROPERTY COMPILE_DEFINITIONS _GNU_SOURCE)
set_property(TARGET tilewright_runtime tilewright_runtime_shipped PROPERTY UNITY_BUILD OFF)  # As they ship.
