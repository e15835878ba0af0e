tilewright_library(harness
    SOURCES check.cpp guarded_memory.cpp loaded_kernel.cpp reference.cpp storage.cpp tensor.cpp tensor_file.cpp
            timing.cpp
    USES tilewright_compiler Threads::Threads)
