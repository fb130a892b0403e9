# What a target gets by linking weft::weft or weft::shared.

add_library(weft::weft ALIAS weft)
add_library(weft::shared ALIAS weft-shared)
set_target_properties(weft-shared PROPERTIES EXPORT_NAME shared)

foreach(library IN ITEMS weft weft-shared)
  target_link_libraries(${library} INTERFACE weft-instrument)
  target_compile_features(${library} INTERFACE cxx_std_20)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                  "$<INSTALL_INTERFACE:include>")
  # The plugin treats system headers as foreign code's, and Weft's are not.
  set_target_properties(${library} PROPERTIES EXPORT_NO_SYSTEM ON)
  add_dependencies(${library} weft-plugin-ready)
endforeach()

set(weft_link_options "${PROJECT_BINARY_DIR}/lib/weft.link")
set(weft_link_script "${CMAKE_CURRENT_LIST_DIR}/write_link_options.cmake")
add_custom_command(
  OUTPUT "${weft_link_options}"
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:weft-shared>"
          "-DOUTPUT=${weft_link_options}" -P "${weft_link_script}"
  DEPENDS weft-shared "${weft_link_script}"
  VERBATIM)
add_custom_target(weft-link-options DEPENDS "${weft_link_options}")
add_dependencies(weft weft-link-options)
# Not LINKER:, which would leave the file for Clang to expand.
target_link_options(weft INTERFACE "$<BUILD_INTERFACE:-Wl,@${weft_link_options}>"
                                   "$<INSTALL_INTERFACE:-Wl,@$<INSTALL_PREFIX>/lib/weft.link>")
