# The targets of a project that uses Weft, however it found it.
set(inputs "${CMAKE_CURRENT_LIST_DIR}")

# As a third party would write it: the plain signature, and no word of Weft.
add_library(spin STATIC "${inputs}/spin.c")
target_link_libraries(spin m)
weft_instrument(spin)

add_executable(app "${inputs}/app.cpp")
target_link_libraries(app PRIVATE weft::weft spin)

add_library(module MODULE "${inputs}/module.cpp")
target_link_libraries(module PRIVATE weft::shared)

add_executable(host "${inputs}/host.cpp")
target_link_libraries(host PRIVATE weft::weft)

add_executable(precompiled "${inputs}/precompiled.cpp")
target_link_libraries(precompiled PRIVATE weft::weft)
target_precompile_headers(precompiled PRIVATE "${inputs}/precompiled.hpp")
