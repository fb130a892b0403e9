cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

find_package(weft 0.1 REQUIRED)
include(../consumer.cmake)
