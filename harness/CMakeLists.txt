tilewright_library(harness
    SOURCES arena.cpp baseline.cpp check.cpp guarded_memory.cpp loaded_kernel.cpp peak.cpp random_problem.cpp
            reference.cpp storage.cpp tensor.cpp tensor_file.cpp timing.cpp tuner.cpp
    USES tilewright_compiler Threads::Threads)

# These go through every element of a tensor; and the peak is that of fused multiply-adds, in every kind of build.
set_source_files_properties(check.cpp loaded_kernel.cpp reference.cpp storage.cpp tensor.cpp
    PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-Wno-psabi;-Wno-ignored-attributes")
