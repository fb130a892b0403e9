cmake_minimum_required(VERSION 3.25)

include(cmake/select_compiler.cmake)
project(
  weft
  VERSION 0.1.0
  DESCRIPTION "Preemptive goroutines for C++"
  LANGUAGES C CXX ASM)

include(cmake/instrument.cmake)
weft_require_clang(CXX ASM)

option(WEFT_WERROR "Treat warnings in Weft's own code as errors" OFF)
option(WEFT_INSTALL "Generate Weft's install rules" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, benchmarks and samples" ON)
  option(WEFT_SAMPLES "Build the samples even without BUILD_TESTING" OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The plugin runs as code is generated, which LTO would leave to the linker.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options(-fno-lto)

include(cmake/build_tree.cmake)
include(cmake/llvm.cmake)
include(cmake/warnings.cmake)

add_subdirectory(clang-plugin)
add_subdirectory(clang-plugin/inspect)
add_subdirectory(runtime)
include(cmake/usage.cmake)

if(WEFT_INSTALL)
  include(cmake/install.cmake)
endif()
if(WEFT_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND (BUILD_TESTING OR WEFT_SAMPLES))
  add_subdirectory(samples)
endif()
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
