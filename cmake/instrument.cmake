# Compiling with the plugin. Weft's own build and the installed package both use this file.

# Stops unless each of the languages is compiled by the one Clang that can load the plugin.
function(weft_require_clang)
  foreach(language IN LISTS ARGN)
    set(id "${CMAKE_${language}_COMPILER_ID}")
    set(version "${CMAKE_${language}_COMPILER_VERSION}")
    if(NOT id STREQUAL "Clang" OR NOT version MATCHES "^(22\\.|$)")
      message(
        FATAL_ERROR
          "Weft needs Clang 22, but the ${language} compiler is ${id} ${version}: install "
          "clang-22 and configure a new build directory with CC=clang-22 CXX=clang++-22.")
    endif()
  endforeach()
endfunction()

# Compiles `target` with the plugin, so that its code can be preempted and can grow its stack.
# The program that it ends up in must link weft::weft or weft::shared.
function(weft_instrument target)
  get_target_property(aliased ${target} ALIASED_TARGET)
  if(aliased)
    set(target ${aliased})
  endif()
  # Linking weft::instrument would change the target's link interface and its export sets.
  target_compile_options(
    ${target} PRIVATE "$<TARGET_PROPERTY:weft::instrument,INTERFACE_COMPILE_OPTIONS>")
  if(TARGET weft-plugin-ready)
    add_dependencies(${target} weft-plugin-ready)
  endif()
endfunction()
