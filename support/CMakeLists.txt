tilewright_library(support
    SOURCES files.cpp json_reading.cpp processes.cpp words.cpp
    USES fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(tilewright_support PROPERTIES POSITION_INDEPENDENT_CODE ON)
# The Python module takes only words.cpp, which unity builds would tie to the rest.
set_source_files_properties(words.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
