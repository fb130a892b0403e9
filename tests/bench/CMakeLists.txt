# The C++ sides of the benchmarks, built only by the target weft-benchmarks. run.py runs them.

set(Boost_USE_STATIC_LIBS ON) # Spares Boost.Fiber the PLT and the slow model of thread_local.
find_package(Boost CONFIG REQUIRED COMPONENTS fiber)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)

add_custom_target(weft-benchmarks)

add_library(weft-bench-harness STATIC EXCLUDE_FROM_ALL harness.cpp)
target_include_directories(weft-bench-harness PUBLIC .)
target_link_libraries(weft-bench-harness PUBLIC Threads::Threads)
weft_enable_warnings(weft-bench-harness)

function(weft_add_benchmark target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE weft-bench-harness ${arg_LIBRARIES})
  weft_enable_warnings(${target})
  add_dependencies(weft-benchmarks ${target})
endfunction()

add_library(weft-bench-code OBJECT EXCLUDE_FROM_ALL scheduling/weft.cpp scheduling/weft_width.cpp)
target_link_libraries(weft-bench-code PRIVATE weft-bench-harness weft::weft)
weft_enable_warnings(weft-bench-code)
weft_add_benchmark(weft-bench SOURCES $<TARGET_OBJECTS:weft-bench-code> LIBRARIES weft::weft)
weft_add_benchmark(weft-bench-shared SOURCES $<TARGET_OBJECTS:weft-bench-code> LIBRARIES weft::shared)
add_dependencies(weft-benchmarks weft-http-server)
weft_add_benchmark(weft-bench-fiber SOURCES scheduling/fiber.cpp scheduling/fiber_setup.cpp
                   LIBRARIES Boost::fiber)
# Lazy binding needs more stack than a small fiber has.
target_link_options(weft-bench-fiber PRIVATE LINKER:-z,now)

foreach(target IN ITEMS weft-bench-managed weft-bench-plain)
  add_library(${target}-code OBJECT EXCLUDE_FROM_ALL overhead/calls.cpp overhead/containers.cpp
                                    overhead/eigen.cpp overhead/json.cpp overhead/text.cpp)
  target_link_libraries(${target}-code PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
  weft_enable_warnings(${target}-code)
  weft_add_benchmark(${target} SOURCES overhead/main.cpp LIBRARIES ${target}-code)

  # Code size is taken from the workloads alone, linked together without the runtime.
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_LINKER}" -r -o "$<TARGET_FILE:${target}>.o" "$<TARGET_OBJECTS:${target}-code>"
    COMMAND_EXPAND_LISTS VERBATIM)
endforeach()

weft_instrument(weft-bench-managed-code)
target_link_libraries(weft-bench-managed PRIVATE weft::weft)
target_compile_definitions(weft-bench-managed PRIVATE BENCH_IN_GOROUTINE)
# Tools need to see these sources only once.
set_target_properties(weft-bench-managed-code PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
