include(CMakePackageConfigHelpers)

# The programs get their own copies of shared libraries, so that they outlive the checkout.
# The wheel leaves out the component `halide`, and finds Halide's own wheel beside it.
set(private_libraries "${CMAKE_INSTALL_LIBDIR}/tilewright")
function(tilewright_install_if_shared component target)
    get_target_property(type ${target} TYPE)
    get_target_property(is_imported ${target} IMPORTED)
    if(type STREQUAL SHARED_LIBRARY AND is_imported)
        install(IMPORTED_RUNTIME_ARTIFACTS ${target} ${ARGN}
                LIBRARY DESTINATION "${private_libraries}" COMPONENT ${component})
    endif()
endfunction()
tilewright_install_if_shared(halide Halide::Halide Halide::Adams2019 Halide::Mullapudi2016)
tilewright_install_if_shared(tool fmt::fmt)
file(RELATIVE_PATH from_tool "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/tilewright")
set_target_properties(tilewright tilewright_generator_program PROPERTIES
    INSTALL_RPATH "$ORIGIN/${from_tool};$ORIGIN/../../halide/lib64")

# The definitions lie apart from those copies, so that a user's generator finds the user's own Halide first.
set_target_properties(tilewright_definitions PROPERTIES INSTALL_RPATH "$ORIGIN/tilewright;$ORIGIN/../../halide/lib64")
install(DIRECTORY generators problem support DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/tilewright" COMPONENT tool
        FILES_MATCHING PATTERN "*.h" PATTERN registered EXCLUDE)

set(package_folder "${CMAKE_INSTALL_DATADIR}/cmake/Tilewright")
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(TARGETS tilewright tilewright_generator_program tilewright_definitions EXPORT TilewrightTargets COMPONENT tool)
install(EXPORT TilewrightTargets NAMESPACE Tilewright:: DESTINATION "${package_folder}" COMPONENT tool)
install(FILES cmake/TilewrightConfig.cmake cmake/TilewrightKernels.cmake
              "${PROJECT_BINARY_DIR}/TilewrightConfigVersion.cmake"
        DESTINATION "${package_folder}" COMPONENT tool)

if(TILEWRIGHT_PYTHON)
    set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/${private_libraries}")
    tilewright_install_if_shared(python xxHash::xxhash)
    install(TARGETS _core LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endif()
