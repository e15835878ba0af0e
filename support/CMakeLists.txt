tilewright_library(support
    SOURCES files.cpp input.cpp json_reading.cpp processes.cpp words.cpp
    USES fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(tilewright_support PROPERTIES POSITION_INDEPENDENT_CODE ON)
# The Python module takes only these two, which unity builds would tie to the rest.
set_source_files_properties(input.cpp words.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
