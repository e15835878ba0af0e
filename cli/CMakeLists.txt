tilewright_embed(tilewright report_files NAMES report.css PATHS "${CMAKE_CURRENT_SOURCE_DIR}/report.css")

add_executable(tilewright
    baselines.cpp build.cpp cache.cpp check.cpp check_log.cpp check_random.cpp compare.cpp comparison.cpp console.cpp convert.cpp
    fit.cpp flags.cpp main.cpp markup.cpp model_check.cpp model_plan.cpp model_profile.cpp model_report.cpp
    model_request.cpp model_run.cpp plan.cpp report.cpp report_files.cpp request.cpp run.cpp runnable.cpp tune.cpp)
add_executable(Tilewright::tilewright ALIAS tilewright)
target_link_libraries(tilewright PRIVATE tilewright_measure CLI11::CLI11)
file(RELATIVE_PATH package_from_tool "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cmake/Tilewright")
target_compile_definitions(tilewright PRIVATE
    TILEWRIGHT_VERSION="${PROJECT_VERSION}" TILEWRIGHT_PACKAGE_FROM_TOOL="${package_from_tool}")
set_target_properties(tilewright PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
tilewright_target_defaults(tilewright)
