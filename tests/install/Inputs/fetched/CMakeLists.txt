cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

include(FetchContent)
FetchContent_Declare(weft SOURCE_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../../../..")
FetchContent_MakeAvailable(weft)
include(../consumer.cmake)
