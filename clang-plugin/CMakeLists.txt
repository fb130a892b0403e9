add_library(weft-plugin-objects OBJECT
  frontend/action.cpp
  frontend/analyzer.cpp
  frontend/attributes.cpp
  frontend/options.cpp
  frontend/system_variables.cpp
  frontend/version_check.cpp
  ir/annotations.cpp
  ir/builder.cpp
  ir/derived_pointers.cpp
  ir/goroutine_variables.cpp
  ir/hidden_pointers.cpp
  ir/inline_assembly.cpp
  ir/library_calls.cpp
  ir/per_thread_variables.cpp
  ir/pipeline.cpp
  ir/preemption_holds.cpp
  ir/private_names.cpp
  ir/stack_changes.cpp
  ir/thread_local_lifetimes.cpp
  ir/thread_locals.cpp
  ir/value_facts.cpp
  machine/call_routing.cpp
  machine/frame_objects.cpp
  machine/known_functions.cpp
  machine/map_writer.cpp
  machine/pipeline.cpp
  machine/pointer_analysis.cpp
  machine/pointer_writer.cpp
  machine/stack_checks.cpp
  machine/stubs.cpp
  target/x86_64/calls.cpp
  target/x86_64/conventions.cpp
  target/x86_64/data_flow.cpp
  target/x86_64/names.cpp
  target/x86_64/prologue.cpp)
target_include_directories(weft-plugin-objects PRIVATE . "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(weft-plugin-objects PRIVATE weft-llvm)
target_compile_options(weft-plugin-objects PRIVATE -fno-exceptions -fno-sanitize=all)
set_target_properties(weft-plugin-objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                     VISIBILITY_INLINES_HIDDEN ON)
target_precompile_headers(weft-plugin-objects PRIVATE
  <llvm/CodeGen/MachineFunction.h> <llvm/CodeGen/TargetInstrInfo.h> <llvm/IR/IRBuilder.h>
  <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h>)
weft_enable_warnings(weft-plugin-objects)

# With weak references the plugin loads into any Clang, and version_check.cpp can say what is wrong.
# LLVM's objcopy would weaken only definitions.
find_program(WEFT_GNU_OBJCOPY objcopy REQUIRED)
set(weakened "${CMAKE_CURRENT_BINARY_DIR}/weft-plugin.o")
add_custom_command(
  OUTPUT "${weakened}"
  COMMAND "${CMAKE_CXX_COMPILER}" -r -o "${weakened}" "$<TARGET_OBJECTS:weft-plugin-objects>"
  COMMAND "${WEFT_GNU_OBJCOPY}" --weaken "${weakened}"
  DEPENDS weft-plugin-objects "$<TARGET_OBJECTS:weft-plugin-objects>"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(weft-plugin MODULE "${weakened}")
# A project that fetches Weft may sanitize all that it builds, but Clang has to load this.
target_link_options(weft-plugin PRIVATE -fno-sanitize=all)
set_target_properties(weft-plugin PROPERTIES PREFIX "" LINKER_LANGUAGE CXX)
