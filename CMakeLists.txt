cmake_minimum_required(VERSION 3.25)

if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER clang++-22)
  find_program(CMAKE_C_COMPILER clang-22)
  find_program(CMAKE_ASM_COMPILER clang-22)
endif()
project(weft VERSION 0.1.0 LANGUAGES C CXX ASM)
