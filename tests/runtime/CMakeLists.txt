find_package(GTest REQUIRED)

# Built without the plugin, and fortified as Debian's libraries are. Its objects come first on the
# link line, so the linker keeps its copy of each inline function that the tests share with it.
add_library(weft-test-foreign OBJECT foreign.cpp)
target_include_directories(weft-test-foreign PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(weft-test-foreign PRIVATE -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
weft_enable_warnings(weft-test-foreign)

set(sources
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

# Builds the suite with these options, as weft-runtime-tests-NAME.
function(add_suite name)
  set(target weft-runtime-tests-${name})
  add_executable(${target} $<TARGET_OBJECTS:weft-test-foreign> ${sources})
  target_compile_options(${target} PRIVATE ${ARGN})
  target_link_options(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE weft::weft GTest::gtest_main)
  weft_enable_warnings(${target})
  # One entry for each file is enough for clangd and clang-tidy.
  if(NOT name STREQUAL O2)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

# Runs a build of the suite in two halves, with these variables in the environment.
function(run_suite name suffix)
  foreach(shard IN ITEMS 1 2)
    math(EXPR index "${shard} - 1")
    set(test runtime-${name}-${shard}${suffix})
    add_test(NAME ${test} COMMAND weft-runtime-tests-${name})
    set_tests_properties(${test} PROPERTIES TIMEOUT 300 ENVIRONMENT
                                            "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${index};${ARGN}")
  endforeach()
endfunction()

foreach(level IN ITEMS O0 O2)
  add_suite(${level} -${level})
  run_suite(${level} "")
  run_suite(${level} -stress WEFT_DEBUG=stress=1)
endforeach()

# Under a sanitizer, the cases that check what it changes on purpose are left out.
set(not_sanitized
  # Segments are large, and a sanitizer's epilogue comes after a tail call.
  frames.dynamic_blocks_are_freed_however* frames.longjmp_across_segments* frames.*_no_stack*
  stack.a_million_goroutines*
  # It stands in for memcmp and its kin, and a stop waits for it to return.
  world.does_not_wait_for_a_long_harmless* world_roots.both_buffers_of_a_comparison*)
set(not_for_address ${not_sanitized}
  # It makes one object of a frame's variables, so the maps report them all.
  world_roots.a_running_loop_has_its_live_pointer_but_no_scalars*)
set(not_for_thread ${not_sanitized}
  # Loops are preempted where they poll, and its hooks overwrite registers.
  registers.* preemption.a_call_free_loop_is_interrupted* callbacks.that_spin_are_preempted*
  # Even on threads, it does not follow an exception_ptr's count, or a throw out of call_once.
  exceptions.travel_between_goroutines* native_locks.call_once_runs_once*
  # These race on purpose.
  chan.survives_a_throwing_copy* foreign_calls.a_ticker_runs_during_a_long_memset*)
list(JOIN not_for_address : not_for_address)
list(JOIN not_for_thread : not_for_thread)

add_suite(address -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
run_suite(address "" GTEST_FILTER=-${not_for_address})
add_suite(thread -O1 -g1 -fsanitize=thread)
run_suite(thread "" GTEST_FILTER=-${not_for_thread} TSAN_OPTIONS=halt_on_error=1)
