tilewright_embed(tilewright::ascend table_files
    NAMES akg_table.txt
    PATHS "${CMAKE_CURRENT_SOURCE_DIR}/akg_table.txt")

tilewright_library(ascend
    SOURCES admission.cpp backprop.cpp core_split.cpp forward.cpp pad_dispatch.cpp table.cpp table_files.cpp
    USES tilewright_plan)
