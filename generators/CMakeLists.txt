tilewright_library(generators
    SOURCES bias_gradient_generator.cpp buffers.cpp contraction_generator.cpp gather_generator.cpp numerics.cpp
            packing_generator.cpp pairs.cpp patches.cpp phases.cpp product.cpp rim_view.cpp source_view.cpp
            terms.cpp textbook_generator.cpp transforms.cpp weight_gradient_generator.cpp
    USES tilewright_schedules)
tilewright_uses_halide(tilewright_generators)
