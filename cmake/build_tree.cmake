# The build tree is laid out like an installed one, so weft++ and weft.pc work in both.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/bin>")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/lib>")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/lib>")

if(NOT EXISTS "${PROJECT_BINARY_DIR}/include")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
endif()
configure_file(cmake/weft++.in bin/weft++ @ONLY)
configure_file(runtime/diag/weft-gdb.py share/weft/weft-gdb.py COPYONLY)
configure_file(cmake/weft.pc.in lib/pkgconfig/weft.pc @ONLY)

# weft-instrument carries the flags that make code managed. The compiler lists the plugin among
# each object's dependencies, so a new plugin rebuilds them all. In the build tree a stamp stands
# in for it, because Ninja knows only a custom command's output by its absolute path. ccache
# hashes a plugin that it sees on the command line, but knows weft++ only by its time stamp.
set(weft_plugin_stamp "${PROJECT_BINARY_DIR}/weft-plugin.stamp")
add_custom_command(
  OUTPUT "${weft_plugin_stamp}"
  COMMAND "${CMAKE_COMMAND}" -E touch "${weft_plugin_stamp}" "${PROJECT_BINARY_DIR}/bin/weft++"
  DEPENDS weft-plugin
  VERBATIM)
add_custom_target(weft-plugin-ready DEPENDS "${weft_plugin_stamp}")

set(weft_installed_plugin "$<INSTALL_PREFIX>/lib/weft-plugin.so")
set(weft_plugin_flags
    "$<BUILD_INTERFACE:-fplugin=${PROJECT_BINARY_DIR}/lib/weft-plugin.so>"
    "$<BUILD_INTERFACE:-Xclang=-fdepfile-entry=${weft_plugin_stamp}>"
    "$<INSTALL_INTERFACE:-fplugin=${weft_installed_plugin}>"
    "$<INSTALL_INTERFACE:-Xclang=-fdepfile-entry=${weft_installed_plugin}>"
    -fno-lto)
list(TRANSFORM weft_plugin_flags REPLACE "^.+$"
     "$<$<OR:$<COMPILE_LANGUAGE:CXX>,$<COMPILE_LANG_AND_ID:C,Clang>>:\\0>")

# Many projects enable C and never use it, so a wrong C compiler is an error only once it runs.
set(weft_wrong_compiler "$<BUILD_INTERFACE:${CMAKE_CURRENT_LIST_DIR}>")
string(APPEND weft_wrong_compiler "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/cmake/weft>")
list(APPEND weft_plugin_flags "$<$<AND:$<COMPILE_LANGUAGE:C>,$<NOT:$<C_COMPILER_ID:Clang>>>:\
--include=${weft_wrong_compiler}/wrong_compiler.in>")

add_library(weft-instrument INTERFACE)
add_library(weft::instrument ALIAS weft-instrument)
set_target_properties(weft-instrument PROPERTIES EXPORT_NAME instrument)
target_compile_options(weft-instrument INTERFACE ${weft_plugin_flags})
add_dependencies(weft-instrument weft-plugin-ready)
