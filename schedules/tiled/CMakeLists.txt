tilewright_library(tiled
    SOURCES bias_gradient.cpp border_view.cpp buffers.cpp convolution.cpp convolution_schedule.cpp
            exact_arithmetic.cpp filter_loads.cpp weight_reader.cpp
            fallback.cpp fused_steps.cpp gradient_guard.cpp gradient_view.cpp guard.cpp k_packing.cpp kernel_generator.cpp
            magnitudes.cpp magnitudes_schedule.cpp moments.cpp packing.cpp packing_schedule.cpp pad.cpp
            pad_schedule.cpp patches.cpp phases.cpp prefetching.cpp product.cpp
            product_schedule.cpp safe_range.cpp scan_schedule.cpp source_view.cpp transforms.cpp weight_gradient.cpp
            weight_gradient_schedule.cpp
    USES tilewright_passes)
tilewright_uses_halide(tilewright_tiled)
