tilewright_library(passes
    SOURCES buffer_aliasing.cpp peepholes.cpp prefetch.cpp skipping.cpp
    USES tilewright_generators tilewright_plan)
tilewright_uses_halide(tilewright_passes)
