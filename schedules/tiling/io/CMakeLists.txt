tilewright_library(tiling_io
    SOURCES definition_plans.cpp explain.cpp explain_attention.cpp explain_streaming.cpp machine_json.cpp plan_json.cpp product_fields.cpp tuning_records.cpp
    USES tilewright_tiling)
