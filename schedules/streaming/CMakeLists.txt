tilewright_library(streaming
    SOURCES interpolation.cpp reduce.cpp streaming_pipeline.cpp sweep.cpp
    USES tilewright_tiled)
tilewright_uses_halide(tilewright_streaming)
