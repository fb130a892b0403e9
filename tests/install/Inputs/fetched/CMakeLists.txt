cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

set(repository "file:///unset" CACHE STRING "Where Weft is")
include(CTest)
include(FetchContent)
FetchContent_Declare(weft GIT_REPOSITORY "${repository}" GIT_TAG main)
FetchContent_MakeAvailable(weft)
include(../consumer.cmake)
