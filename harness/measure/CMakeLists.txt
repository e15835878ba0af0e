tilewright_embed(tilewright fit_layer_files NAMES fit_layers.txt PATHS "${CMAKE_CURRENT_SOURCE_DIR}/fit_layers.txt")

tilewright_library(measure
    SOURCES benchmark.cpp fit_layer_files.cpp fitter.cpp network_profile.cpp peak.cpp timing.cpp tuner.cpp
    USES tilewright_check tilewright_cost_fit)
# The peak is that of fused multiply-adds, in every kind of build.
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-Wno-psabi;-Wno-ignored-attributes")
