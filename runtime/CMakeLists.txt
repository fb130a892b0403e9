# The runtime is linked into one relocatable object, with the parts of Boost.Context and libbacktrace
# that it uses, and everything but its entry points is then made local. So it shares no symbol with
# the program, not even with a program that links another version of those libraries.

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)

execute_process(
  COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libbacktrace.a
  OUTPUT_VARIABLE backtrace_library
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET backtrace_library PARENT_PATH gcc_directory)
if(NOT EXISTS "${gcc_directory}/include/backtrace.h")
  message(FATAL_ERROR "Weft needs GCC's libbacktrace (on Debian it comes with g++).")
endif()
# Its neighbours are GCC's own intrinsics, which Clang must not see.
configure_file("${gcc_directory}/include/backtrace.h" backtrace/backtrace.h COPYONLY)

# A crash report cannot allocate, and the demangler that need not is in no shared library.
execute_process(COMMAND "${CMAKE_AR}" x "${gcc_directory}/libsupc++.a" cp-demangle.o
                WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" COMMAND_ERROR_IS_FATAL ANY)

# These run in the middle of a prologue, with the vector registers live.
set(sources_without_vector_registers
  stack/address_space.cpp
  stack/blocks.cpp
  stack/growth.cpp
  stack/regions.cpp
  stack/segment.cpp)

add_library(weft-objects OBJECT
  ${sources_without_vector_registers}
  arch/x86_64/checkpoint.S
  arch/x86_64/cpu.cpp
  arch/x86_64/debugging.cpp
  arch/x86_64/frames.cpp
  arch/x86_64/gates.S
  arch/x86_64/growth.S
  arch/x86_64/memory_routines.S
  diag/census.cpp
  diag/crash.cpp
  diag/deadlock.cpp
  diag/debugger.cpp
  diag/dump.cpp
  diag/fatal.cpp
  diag/last_words.cpp
  diag/observers.cpp
  diag/schedule_trace.cpp
  diag/stall.cpp
  diag/standstill.cpp
  diag/symbols.cpp
  diag/text.cpp
  diag/trace.cpp
  diag/trace_event.cpp
  diag/watch.cpp
  net/poll_record.cpp
  net/sockets.cpp
  net/transfer.cpp
  os/cpu_count.cpp
  os/own_status.cpp
  os/settings.cpp
  preempt/checkpoint.cpp
  preempt/signal_handler.cpp
  process/control.cpp
  process/exit.cpp
  process/lifetime.cpp
  process/signal_channels.cpp
  process/signals.cpp
  process/single_copy.cpp
  sanitizers/fibers.cpp
  sanitizers/memory.cpp
  sanitizers/stacks.cpp
  sched/alarm.cpp
  sched/blocked_call.cpp
  sched/global_queue.cpp
  sched/goroutine.cpp
  sched/idle.cpp
  sched/locals.cpp
  sched/machine.cpp
  sched/monitor.cpp
  sched/poller.cpp
  sched/processor.cpp
  sched/requests.cpp
  sched/roots.cpp
  sched/scheduler.cpp
  sched/solo.cpp
  sched/timers.cpp
  sched/work.cpp
  stack/offsets.cpp
  sync/channel.cpp
  sync/channel_roots.cpp
  sync/condition_variable.cpp
  sync/mutex.cpp
  sync/native_locks.cpp
  sync/select.cpp
  sync/semaphore.cpp
  sync/short_lock.cpp
  sync/sleep.cpp
  sync/turnstile.cpp
  sync/wait_group.cpp
  sync/waiting.cpp
  world/harmless.cpp
  world/map_lookup.cpp
  world/pause.cpp
  world/session.cpp
  world/stack_roots.cpp
  world/stack_walk.cpp
  world/stop.cpp
  world/world.cpp)
set_source_files_properties(${sources_without_vector_registers}
                            PROPERTIES COMPILE_OPTIONS "-mno-implicit-float;-fno-builtin")
target_include_directories(weft-objects PRIVATE . "${PROJECT_SOURCE_DIR}/include")
target_include_directories(weft-objects SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/backtrace")
target_link_libraries(weft-objects PRIVATE Boost::headers)
set_target_properties(weft-objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                              CXX_VISIBILITY_PRESET hidden)
# Optimised in every kind of build, because a context switch relies on inlining.
target_compile_options(weft-objects PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-O2;-fplugin-arg-weft-runtime;-ftls-model=initial-exec>"
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-omit-frame-pointer;-momit-leaf-frame-pointer>"
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-stack-protector;-fno-sanitize=all;-Wthread-safety>"
  -fcf-protection=none)
weft_instrument(weft-objects)
weft_enable_warnings(weft-objects)

set(linked "${CMAKE_CURRENT_BINARY_DIR}/weft.o")
add_custom_command(
  OUTPUT "${linked}"
  COMMAND "${CMAKE_CXX_COMPILER}" -r -fuse-ld=bfd -Wl,--force-group-allocation
          -Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset
          -T "${CMAKE_CURRENT_SOURCE_DIR}/runtime.ld"
          -o "${linked}" "$<TARGET_OBJECTS:weft-objects>" "$<TARGET_FILE:Boost::context>"
          "${backtrace_library}" "${CMAKE_CURRENT_BINARY_DIR}/cp-demangle.o"
  COMMAND "${weft_llvm_tools}/llvm-objcopy" --wildcard
          "--keep-global-symbols=${CMAKE_CURRENT_BINARY_DIR}/entry_points.txt" "${linked}"
  DEPENDS weft-objects "$<TARGET_OBJECTS:weft-objects>" runtime.ld weft.exports
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(weft-linked DEPENDS "${linked}")

file(STRINGS weft.exports entry_points REGEX "^  ")
list(TRANSFORM entry_points STRIP)
list(JOIN entry_points "\n" entry_points)
file(CONFIGURE OUTPUT entry_points.txt CONTENT "${entry_points}\n")

add_library(weft STATIC "${linked}")
add_library(weft-shared SHARED "${linked}")
foreach(library IN ITEMS weft weft-shared)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX)
  add_dependencies(${library} weft-linked)
endforeach()
# Its threads outlive any dlclose.
target_link_options(weft-shared PRIVATE LINKER:-z,nodelete)
