tilewright_library(passes
    SOURCES buffer_aliasing.cpp dot_products.cpp hide_negative_indices.cpp interleave_within_words.cpp joining.cpp
            keep_uneven_shuffles.cpp mask_before_scaling.cpp masked_loads_as_bits.cpp multiply_by_element.cpp
            prefetch.cpp skipping.cpp transpose_in_rounds.cpp
    USES tilewright_generators tilewright_plan)
tilewright_uses_halide(tilewright_passes)
