# The installed layout is fixed, and every file finds the others relative to itself.

include(CMakePackageConfigHelpers)

install(TARGETS weft weft-shared weft-instrument EXPORT weft ARCHIVE DESTINATION lib
        LIBRARY DESTINATION lib)
install(TARGETS weft-plugin LIBRARY DESTINATION lib)
install(TARGETS weft-maps RUNTIME DESTINATION bin)
install(PROGRAMS "${PROJECT_BINARY_DIR}/bin/weft++" DESTINATION bin)
install(FILES runtime/diag/weft-gdb.py DESTINATION share/weft)
install(DIRECTORY include/weft DESTINATION include)
install(FILES "${weft_link_options}" DESTINATION lib)
install(FILES "${PROJECT_BINARY_DIR}/lib/pkgconfig/weft.pc" DESTINATION lib/pkgconfig)

write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT weft NAMESPACE weft:: FILE weft-targets.cmake DESTINATION lib/cmake/weft)
install(FILES cmake/weft-config.cmake cmake/instrument.cmake cmake/wrong_compiler.in
              "${PROJECT_BINARY_DIR}/weft-config-version.cmake" DESTINATION lib/cmake/weft)
