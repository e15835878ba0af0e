tilewright_library(generators
    SOURCES numerics.cpp sizes.cpp
    USES tilewright_problem)
tilewright_uses_halide(tilewright_generators)
