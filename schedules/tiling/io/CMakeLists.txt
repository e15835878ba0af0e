tilewright_library(tiling_io
    SOURCES explain.cpp machine_json.cpp plan_json.cpp tuning_records.cpp
    USES tilewright_tiling)
