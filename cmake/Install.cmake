include(CMakePackageConfigHelpers)

# The tool takes its own copy of libHalide and its autoschedulers, so that it outlives the checkout.
set(private_libraries "${CMAKE_INSTALL_LIBDIR}/tilewright")
get_target_property(halide_type Halide::Halide TYPE)
if(halide_type STREQUAL SHARED_LIBRARY)
    install(IMPORTED_RUNTIME_ARTIFACTS Halide::Halide Halide::Adams2019 Halide::Mullapudi2016
            LIBRARY DESTINATION "${private_libraries}")
endif()
file(RELATIVE_PATH from_tool "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/tilewright")
set_target_properties(tilewright PROPERTIES INSTALL_RPATH "$ORIGIN/${from_tool}" INSTALL_RPATH_USE_LINK_PATH ON)

set(package_folder "${CMAKE_INSTALL_DATADIR}/cmake/Tilewright")
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(TARGETS tilewright EXPORT TilewrightTargets)
install(EXPORT TilewrightTargets NAMESPACE Tilewright:: DESTINATION "${package_folder}")
install(FILES cmake/TilewrightConfig.cmake cmake/TilewrightKernels.cmake
              "${PROJECT_BINARY_DIR}/TilewrightConfigVersion.cmake"
        DESTINATION "${package_folder}")
