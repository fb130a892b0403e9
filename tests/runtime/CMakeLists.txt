find_package(GTest REQUIRED)

# Built without the plugin, and fortified as Debian's libraries are. Its objects come first on the
# link line, so the linker keeps its copy of each inline function that the tests share with it.
add_library(weft-test-foreign OBJECT foreign.cpp)
target_include_directories(weft-test-foreign PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(weft-test-foreign PRIVATE -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
weft_enable_warnings(weft-test-foreign)

set(shards 2)
foreach(level IN ITEMS O0 O2)
  set(target weft-runtime-tests-${level})
  add_executable(
    ${target}
    $<TARGET_OBJECTS:weft-test-foreign>
    cancellation_test.cpp
    chan_test.cpp
    channel_model_test.cpp
    convention_test.cpp
    exception_test.cpp
    foreign_call_test.cpp
    frame_test.cpp
    goroutine_test.cpp
    lock_test.cpp
    mixture_test.cpp
    native_lock_test.cpp
    net_test.cpp
    net_waiting_test.cpp
    preemption_test.cpp
    register_test.cpp
    scheduler_test.cpp
    select_test.cpp
    stack_test.cpp
    support.cpp
    task_test.cpp
    thread_local_test.cpp
    thread_locals.cpp
    thread_state_test.cpp
    waiting_test.cpp
    world_root_test.cpp
    world_test.cpp)
  target_compile_options(${target} PRIVATE -${level})
  target_link_libraries(${target} PRIVATE weft::weft GTest::gtest_main)
  weft_enable_warnings(${target})

  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${shard} - 1")
    set(sharding GTEST_TOTAL_SHARDS=${shards} GTEST_SHARD_INDEX=${index})
    set(name runtime-${level}-${shard})
    add_test(NAME ${name} COMMAND ${target})
    add_test(NAME ${name}-stress COMMAND ${target})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${sharding}")
    set_tests_properties(${name}-stress PROPERTIES TIMEOUT 300 ENVIRONMENT
                                                   "${sharding};WEFT_DEBUG=stress=1")
  endforeach()
endforeach()

# One entry for each file is enough for clangd and clang-tidy.
set_target_properties(weft-runtime-tests-O0 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
