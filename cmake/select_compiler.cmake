# Runs before project(): picks Clang 22 for each language whose compiler nobody has chosen.

function(weft_select_compiler language environment_variable)
  if(CMAKE_${language}_COMPILER OR DEFINED ENV{${environment_variable}})
    return()
  endif()
  # A C++ compiler that was named by its path has its C compiler beside it.
  get_filename_component(beside "${CMAKE_CXX_COMPILER}" DIRECTORY)
  find_program(compiler NAMES ${ARGN} HINTS "${beside}" NO_CACHE)
  if(compiler)
    set(CMAKE_${language}_COMPILER "${compiler}" CACHE FILEPATH "The ${language} compiler")
  endif()
endfunction()

if(NOT CMAKE_TOOLCHAIN_FILE)
  weft_select_compiler(CXX CXX clang++-22 clang++)
  weft_select_compiler(C CC clang-22 clang)
  weft_select_compiler(ASM ASM clang-22 clang)
endif()
