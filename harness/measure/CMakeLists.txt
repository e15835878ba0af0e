tilewright_library(measure
    SOURCES benchmark.cpp peak.cpp timing.cpp tuner.cpp
    USES tilewright_check)
# The peak is that of fused multiply-adds, in every kind of build.
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-Wno-psabi;-Wno-ignored-attributes")
