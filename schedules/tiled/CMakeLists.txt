tilewright_library(tiled
    SOURCES autoscheduler.cpp bias_gradient.cpp border_view.cpp buffers.cpp convolution.cpp
            convolution_schedule.cpp k_packing.cpp packing.cpp packing_schedule.cpp pad.cpp pad_schedule.cpp
            pad_terms.cpp patches.cpp phases.cpp product.cpp product_schedule.cpp scan_schedule.cpp
            source_view.cpp textbook_generator.cpp transforms.cpp weight_gradient.cpp
            weight_gradient_schedule.cpp
    USES tilewright_passes)
tilewright_uses_halide(tilewright_tiled)
