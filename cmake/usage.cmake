# What a target gets by linking weft::weft or weft::shared.

if(NOT TARGET weft)
  return()
endif()

add_library(weft::weft ALIAS weft)
add_library(weft::shared ALIAS weft-shared)
set_target_properties(weft-shared PROPERTIES EXPORT_NAME shared)

foreach(library IN ITEMS weft weft-shared)
  target_link_libraries(${library} INTERFACE weft-instrument -pthread)
  target_compile_features(${library} INTERFACE cxx_std_20)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                  "$<INSTALL_INTERFACE:include>")
  # The plugin treats system headers as foreign code's, and Weft's are not.
  set_target_properties(${library} PROPERTIES EXPORT_NO_SYSTEM ON)
  add_dependencies(${library} weft-plugin-ready)
endforeach()

# An executable exports its runtime, so that the managed libraries it loads use that one copy.
set(weft_is_executable "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
set(weft_export_flag "$<${weft_is_executable}:LINKER:--dynamic-list=PREFIX/lib/weft.exports>")
string(REPLACE PREFIX "${PROJECT_BINARY_DIR}" weft_build_export_flag "${weft_export_flag}")
string(REPLACE PREFIX "$<INSTALL_PREFIX>" weft_install_export_flag "${weft_export_flag}")
target_link_options(weft INTERFACE "$<BUILD_INTERFACE:${weft_build_export_flag}>"
                                   "$<INSTALL_INTERFACE:${weft_install_export_flag}>")
