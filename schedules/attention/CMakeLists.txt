tilewright_library(attention
    SOURCES buffers.cpp naive.cpp tiled.cpp
    USES tilewright_tiled)
tilewright_uses_halide(tilewright_attention)
