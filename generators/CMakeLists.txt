tilewright_library(generators
    SOURCES attention.cpp conv.cpp conv_grad_input.cpp conv_grad_weight.cpp pad.cpp pad_grad.cpp
            coordinates.cpp epilogue.cpp fusion.cpp memory.cpp numerics.cpp on_buffers.cpp padding.cpp phases.cpp sizes.cpp
            elements.cpp elementwise.cpp ieee.cpp integer_steps.cpp pool.cpp reduce.cpp chain.cpp transcendental.cpp
            interpolation.cpp quantisation.cpp recurrent.cpp
    USES tilewright_problem)
tilewright_uses_halide(tilewright_generators)
