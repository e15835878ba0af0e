tilewright_library(generators
    SOURCES numerics.cpp sizes.cpp
            elements.cpp elementwise.cpp ieee.cpp pool.cpp reduce.cpp steps.cpp transcendental.cpp
    USES tilewright_problem)
tilewright_uses_halide(tilewright_generators)
